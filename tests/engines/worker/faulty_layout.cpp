// A stand-in for a ggml whose first choice of layout faults in every product, as AMX does when GCC 12 builds it.
// Preloaded, it puts a layout called LAYOUT at the head of the real ggml's list, as a build for such a CPU has it.

#include <dlfcn.h>

#include <csignal>
#include <cstdint>
#include <cstring>
#include <vector>

// The leading fields of ggml's structs.
struct Tensor {
    int type;
    void *buffer;
    int64_t shape_and_stride[8];
    int op, settings[16], flags;
    Tensor *sources[10];
};
struct BufferType {
    const char *(*name)(BufferType *);
    void **(*allocate)(BufferType *, size_t);
    void *other_functions[6], *device, *context;
};

static void *llamas_ggml() { return dlopen("libggml-cpu.so.1", RTLD_NOW | RTLD_NOLOAD); }

template <typename Function> static Function *real(const char *name) {
    return (Function *)dlsym(llamas_ggml(), name);
}

static BufferType layout;

static bool multiplies_by_layout(const Tensor *node) {
    static auto type_of = real<BufferType *(void *)>("ggml_backend_buffer_get_type");
    static auto op_name = real<const char *(int)>("ggml_op_name");
    if (strcmp(op_name(node->op), "MUL_MAT")) return false;
    return node->sources[0]->buffer && type_of(node->sources[0]->buffer) == &layout;
}

extern "C" void ggml_backend_amx_mul_mat() { raise(SIGSEGV); }

// These two have the virtual functions of ggml::cpu::tensor_traits and ggml::cpu::extra_buffer_type.
struct Traits {
    virtual ~Traits() {}
    virtual bool work_size(int, const Tensor *, size_t &size) { return size = 0, true; }
    virtual bool compute_forward(void *, Tensor *) { return ggml_backend_amx_mul_mat(), true; }
} traits;
struct Extra {
    virtual ~Extra() {}
    virtual bool supports_op(void *, const Tensor *node) { return multiplies_by_layout(node); }
    virtual Traits *get_tensor_traits(const Tensor *node) { return multiplies_by_layout(node) ? &traits : nullptr; }
} extra;

static void **allocate(BufferType *, size_t size) {
    BufferType *plain = real<BufferType *()>("ggml_backend_cpu_buffer_type")();
    void **buffer = plain->allocate(plain, size), **field = buffer;
    while (*field != plain) field++;
    *field = &layout;
    return buffer;
}

std::vector<BufferType *> &ggml_backend_cpu_get_extra_buffer_types() {
    static auto layouts = [] {
        if (!llamas_ggml()) return std::vector<BufferType *>();  // whisper.cpp's, which comes ready built
        layout = *real<BufferType *()>("ggml_backend_cpu_buffer_type")();
        layout.name = [](BufferType *) { return LAYOUT; };
        layout.allocate = allocate;
        layout.context = &extra;
        auto all = real<std::vector<BufferType *> &()>("_Z39ggml_backend_cpu_get_extra_buffer_typesv")();
        all.insert(all.begin(), &layout);
        return all;
    }();
    return layouts;
}
