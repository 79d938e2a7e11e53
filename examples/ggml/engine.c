// ggml's CPU flash attention, the kernel behind llama.cpp, as an engine for conform.
// PREFIX is where ggml is installed, such as a conda environment that has llama.cpp.
//
//   cc -O2 engine.c -I$PREFIX/include -L$PREFIX/lib -Wl,-rpath,$PREFIX/lib -lggml-base -lggml-cpu -lm -o engine
//   conform run -- ./engine

#include <ggml-cpu.h>
#include <ggml.h>
#include <math.h>

#include "../c/conform.h"

// There is no bias here, because ggml would round it to f16 with the mask.
static const char capabilities[] =
    "\"name\": \"ggml\", \"version\": \"%s\", \"dtype\": [\"f32\"], \"layout\": \"blhd\", "
    "\"align\": \"bottom-right\", \"features\": [\"scale\", \"causal\", \"mask\", \"softcap\", \"sinks\"]";

// ggml lists a tensor's axes from the innermost.
static struct ggml_tensor *import(struct ggml_context *ctx, conform_tensor t) {
    enum ggml_type type = !strcmp(t.dtype, "f32")   ? GGML_TYPE_F32
                          : !strcmp(t.dtype, "f16") ? GGML_TYPE_F16
                                                    : GGML_TYPE_BF16;
    struct ggml_tensor *tensor = ggml_new_tensor_4d(ctx, type, t.shape[3], t.shape[2], t.shape[1], t.shape[0]);
    memcpy(tensor->data, t.data, t.bytes);
    return tensor;
}

static struct ggml_tensor *heads_first(struct ggml_context *ctx, struct ggml_tensor *blhd) {
    return ggml_permute(ctx, blhd, 0, 2, 1, 3);
}

// ggml has no causal flag: its callers put causality in one additive f16 mask.
static struct ggml_tensor *additive_mask(struct ggml_context *ctx, conform_tensor mask, bool causal,
                                         size_t rows, size_t keys) {
    if (!mask.data && !causal) return NULL;
    struct ggml_tensor *tensor = ggml_new_tensor_4d(ctx, GGML_TYPE_F16, keys, rows, mask.shape[1], mask.shape[0]);
    ggml_fp16_t *next = tensor->data, hidden = ggml_fp32_to_fp16(-INFINITY);
    for (size_t plane = 0; plane < mask.shape[0] * mask.shape[1]; plane++) {
        for (size_t i = 0; i < rows; i++) {
            size_t row = conform_row(mask, plane / mask.shape[1], plane % mask.shape[1], i);
            for (size_t j = 0; j < keys; j++) {
                bool allowed = !mask.data || ((bool *)mask.data)[row + j % mask.shape[3]];
                *next++ = allowed && (!causal || j + rows <= i + keys) ? 0 : hidden;
            }
        }
    }
    return tensor;
}

static const char *answer(const char *request) {
    conform_tensor out = conform_output(request, "out");
    if (!strcmp(out.dtype, "f64")) return free(out.data), "ggml has no f64";
    conform_tensor q = conform_input(request, "q"), k = conform_input(request, "k"), v = conform_input(request, "v");
    conform_tensor mask = conform_input(request, "mask"), sinks = conform_input(request, "sinks");
    size_t rows = q.shape[1], keys = k.shape[1];
    size_t mask_bytes = sizeof(ggml_fp16_t) * mask.shape[0] * mask.shape[1] * rows * keys;
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){
        .mem_size = (16 << 20) + mask_bytes + 3 * (q.bytes + out.bytes) + k.bytes + v.bytes,
    });

    // The queries, the sinks and the result are f32, whatever type the keys and values have.
    struct ggml_tensor *values = import(ctx, v);
    struct ggml_tensor *result = ggml_flash_attn_ext(
        ctx, heads_first(ctx, ggml_cast(ctx, import(ctx, q), GGML_TYPE_F32)), heads_first(ctx, import(ctx, k)),
        heads_first(ctx, values), additive_mask(ctx, mask, conform_has(request, "causal"), rows, keys),
        (float)conform_number(request, "scale", 1 / sqrt((double)q.shape[3])), 0,
        (float)conform_number(request, "softcap", 0));
    ggml_flash_attn_ext_set_prec(result, GGML_PREC_F32);
    if (sinks.data) {
        struct ggml_tensor *flat = ggml_reshape_1d(ctx, import(ctx, sinks), sinks.shape[0]);
        ggml_flash_attn_ext_add_sinks(result, ggml_cast(ctx, flat, GGML_TYPE_F32));
    }
    result = ggml_cast(ctx, result, values->type);

    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, result);
    conform_check(ggml_graph_compute_with_ctx(ctx, graph, 1) == GGML_STATUS_SUCCESS, "ggml");
    memcpy(out.data, result->data, out.bytes);
    conform_write(request, "out", out);

    ggml_free(ctx);
    free(q.data), free(k.data), free(v.data), free(mask.data), free(sinks.data), free(out.data);
    return NULL;
}

int main(void) {
    char greeting[512];
    snprintf(greeting, sizeof greeting, capabilities, ggml_version());
    return conform_serve(greeting, answer);
}
