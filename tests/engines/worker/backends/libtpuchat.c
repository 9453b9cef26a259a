// A stand-in with the ABI and the hazards of Sophgo's libtpuchat. It answers with its prompt, a byte at a time.
// A prompt that holds "story" gets a slow answer that never ends. Notes go to the file MODEL.log.
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct { char prompt[8192]; size_t at; int length; FILE *log; } Chat;

// Each string takes a megabyte, so that a leak shows in the heap's size.
static char *owned(const char *text) { return strcpy(malloc(1 << 20), text); }

Chat *Baichuan2_with_devid_and_model(int device, const char *model, const char *tokenizer) {
    if (access(tokenizer, R_OK)) exit(-1);
    if (device > 3) abort();
    char name[4096];
    snprintf(name, sizeof name, "%s.log", model);
    Chat *chat = calloc(1, sizeof *chat);
    chat->log = fopen(name, "w");
    printf("Loading the model\n");
    fflush(stdout);
    return chat;
}

char *Baichuan2_predict_next_token(Chat *chat) {
    if (chat->length++ >= 512) return owned("_GETMAX_");
    if (strstr(chat->prompt, "story")) return usleep(100000), owned("a");
    return owned(chat->prompt[chat->at] ? (char[]){chat->prompt[chat->at++], 0} : "_GETEOS_");
}

char *Baichuan2_predict_first_token(Chat *chat, const char *prompt) {
    int length = 1;
    for (const char *at = prompt; *at; at += strncmp(at, "<reserved_", 10) ? 1 : 14) length += (*at & 0xC0) != 0x80;
    if (length > 502) return owned("Error: your question is too large!\n");
    strcpy(chat->prompt, prompt);
    chat->at = 0;
    chat->length = length;
    return strstr(prompt, "nothing") ? owned("") : Baichuan2_predict_next_token(chat);
}

void Baichuan2_deinit(Chat *chat) {
    struct mallinfo2 heap = mallinfo2();
    fprintf(chat->log, "deinit with %zu MB\n", (heap.uordblks + heap.hblkhd) >> 20);
}

void Baichuan2_delete(Chat *chat) {
    fprintf(chat->log, "delete\n");
    fclose(chat->log);
    free(chat);
}
