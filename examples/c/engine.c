// An attention engine for conform. Put your own in attend_row().
//
//   cc -O2 engine.c -lm -o engine && conform run -- ./engine

#include <math.h>

#include "conform.h"

static const char capabilities[] =
    "\"name\": \"c\", \"dtype\": [\"f32\"], \"align\": \"top-left\", \"empty_rows\": \"zero\", "
    "\"features\": [\"scale\", \"causal\", \"mask\", \"gqa\", \"cross_length\", \"value_size\"]";

// q is [B,Hq,Lq,D], k is [B,Hkv,Lk,D], v is [B,Hkv,Lk,Dv]. In mask, true is visible.
typedef struct {
    conform_tensor q, k, v, mask, out;
    double scale;
    bool causal;
} problem;

static bool is_visible(const problem *p, size_t b, size_t h, size_t i, size_t j) {
    const bool *mask = p->mask.data;
    if (p->causal && j > i) return false;
    return !mask || mask[conform_row(p->mask, b, h, i) + j % p->mask.shape[3]];
}

static void attend_row(const problem *p, size_t b, size_t h, size_t i) {
    size_t keys = p->k.shape[2], size = p->k.shape[3], value_size = p->v.shape[3];
    size_t kv_head = h / (p->q.shape[1] / p->k.shape[1]);
    const float *q = (float *)p->q.data + conform_row(p->q, b, h, i);
    const float *k = (float *)p->k.data + conform_row(p->k, b, kv_head, 0);
    const float *v = (float *)p->v.data + conform_row(p->v, b, kv_head, 0);
    float *out = (float *)p->out.data + conform_row(p->out, b, h, i);
    double *scores = calloc(keys + value_size, sizeof(double)), *sum = scores + keys;

    double top = -INFINITY, total = 0;
    for (size_t j = 0; j < keys; j++) {
        if (!is_visible(p, b, h, i, j)) continue;
        for (size_t d = 0; d < size; d++) scores[j] += (double)q[d] * k[j * size + d];
        scores[j] *= p->scale;
        top = fmax(top, scores[j]);
    }
    for (size_t j = 0; j < keys; j++) {
        if (!is_visible(p, b, h, i, j)) continue;
        double weight = exp(scores[j] - top);
        total += weight;
        for (size_t d = 0; d < value_size; d++) sum[d] += weight * v[j * value_size + d];
    }
    for (size_t d = 0; d < value_size; d++) out[d] = total == 0 ? 0 : (float)(sum[d] / total);
    free(scores);
}

static const char *answer(const char *request) {
    problem p = {
        .q = conform_input(request, "q"),
        .k = conform_input(request, "k"),
        .v = conform_input(request, "v"),
        .mask = conform_input(request, "mask"),
        .out = conform_output(request, "out"),
        .causal = conform_has(request, "causal"),
    };
    p.scale = conform_number(request, "scale", 1 / sqrt((double)p.q.shape[3]));
    bool supported = !strcmp(p.q.dtype, "f32");
    if (supported) {
        for (size_t b = 0; b < p.q.shape[0]; b++) {
            for (size_t h = 0; h < p.q.shape[1]; h++) {
                for (size_t i = 0; i < p.q.shape[2]; i++) attend_row(&p, b, h, i);
            }
        }
        conform_write(request, "out", p.out);
    }
    free(p.q.data), free(p.k.data), free(p.v.data), free(p.mask.data), free(p.out.data);
    return supported ? NULL : "only f32 is implemented";
}

int main(void) { return conform_serve(capabilities, answer); }
