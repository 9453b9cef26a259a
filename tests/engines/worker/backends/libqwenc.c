// A stand-in with the ABI and the hazards of Sophgo's libqwenc. Its tokens are bytes, and it answers with its
// prompt, where | marks a control token. A prompt that holds "story" gets a slow answer that never ends.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { END_OF_TEXT = 151643, START, END };
typedef struct { const char **data; size_t size; } StringVector;
typedef struct { int data[10000]; size_t size; } Slice;
typedef struct { char prompt[513]; int at, length; FILE *log; } Chat;

Chat *QwenChat_with_device_model(int device, const char *model, const char *tokenizer) {
    if (access(tokenizer, R_OK)) abort();
    char name[4096];
    snprintf(name, sizeof name, "%s.log", model);
    Chat *chat = calloc(1, sizeof *chat);
    chat->log = fopen(name, "w");
    fprintf(chat->log, "device %d\n", device);
    return chat;
}

Chat *QwenChat_with_devices_models(int *devices, int count, const char *model, const char *ignored) {
    return QwenChat_with_device_model(devices[count - 1], model, "qwen.tiktoken");
}

void QwenChat_deinit(Chat *chat) {
    fprintf(chat->log, "deinit\n");
    fclose(chat->log);
    free(chat);
}

void str2tokens(Chat *chat, StringVector *history, Slice *out) {
    if (history->size % 2 == 0) exit(-1);
    char *text, *at;
    asprintf(&text, "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n%s<|im_end|>\n"
                    "<|im_start|>assistant\n", history->data[history->size - 1]);
    for (at = text, out->size = 0; *at;) {
        if (out->size == 512) memmove(out->data, out->data + 1, --out->size * sizeof(int));
        int token = !strncmp(at, "<|im_start|>", 12) ? START : !strncmp(at, "<|im_end|>", 10) ? END : (unsigned char)*at;
        out->data[out->size++] = token;
        at += token == START ? 12 : token == END ? 10 : 1;
    }
    free(text);
}

int predict_next_token(Chat *chat) {
    if (chat->length++ >= 512) abort();
    if (strstr(chat->prompt, "story")) return usleep(100000), 'a';
    return chat->prompt[chat->at] ? (unsigned char)chat->prompt[chat->at++] : END_OF_TEXT;
}

int predict_first_token_with_tokens(Chat *chat, int *ids, int count) {
    if (count < 1 || count > 512) abort();
    for (int i = 0; i < count; i++) chat->prompt[i] = ids[i] < 256 ? ids[i] : '|';
    chat->prompt[chat->length = count] = chat->at = 0;
    return predict_next_token(chat);
}

int predict_first_token_with_str(Chat *chat, const char *text) { exit(-1); }

void token2str_with_pre(Chat *chat, int token, char *out) {
    if (token > 151850) abort();
    strcpy(out, (char[]){token < 256 ? token : 0, 0});
}
