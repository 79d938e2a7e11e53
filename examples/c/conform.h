// The engine's side of the conform protocol, in C99 with no dependencies.
// An I/O error ends the process, which conform reports as a crash, with the message.
#ifndef CONFORM_H
#define CONFORM_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A tensor of up to four axes. data is NULL if the request does not have it.
typedef struct {
    char dtype[8];
    size_t shape[4], bytes;
    void *data;
} conform_tensor;

static inline void conform_check(bool ok, const char *what) {
    if (!ok) {
        perror(what);
        exit(1);
    }
}

// Returns the comma, colon or closing bracket that ends the JSON value at text.
static inline const char *conform_skip(const char *text) {
    for (int depth = 0; *text && (depth > 0 || !strchr(",:]}", *text)); text++) {
        if (*text == '"') {
            while (*++text != '"') text += *text == '\\';
        }
        depth += (*text == '{' || *text == '[') - (*text == '}' || *text == ']');
    }
    return text;
}

// Returns the value of a member of a JSON object, or NULL. Requests hold no spaces.
static inline const char *conform_member(const char *object, const char *name) {
    size_t length = strlen(name);
    while (object && *object != '}' && object[1] == '"') {
        const char *value = conform_skip(object + 1) + 1;
        if (!strncmp(object + 2, name, length) && object[2 + length] == '"') return value;
        object = conform_skip(value);
    }
    return NULL;
}

static inline void conform_string(const char *value, char *to, size_t size) {
    for (value++; *value != '"' && size > 1; size--) {
        value += *value == '\\';
        *to++ = *value++;
    }
    *to = '\0';
}

// Options that a case does not use are left out of its request.
static inline bool conform_has(const char *request, const char *option) {
    return conform_member(conform_member(request, "options"), option) != NULL;
}

static inline double conform_number(const char *request, const char *option, double otherwise) {
    const char *value = conform_member(conform_member(request, "options"), option);
    return value ? strtod(value, NULL) : otherwise;
}

// Allocates, as zeros, the tensor that a request describes. The caller frees its data.
static inline conform_tensor conform_allocate(const char *description) {
    conform_tensor t = {.shape = {1, 1, 1, 1}};
    if (!description) return t;
    conform_string(conform_member(description, "dtype"), t.dtype, sizeof t.dtype);
    t.bytes = strstr(t.dtype, "64") ? 8 : strstr(t.dtype, "32") ? 4 : strstr(t.dtype, "16") ? 2 : 1;
    const char *size = conform_member(description, "shape");
    for (int axis = 0; *size != ']'; axis++, size = conform_skip(size + 1)) {
        t.bytes *= t.shape[axis] = strtoul(size + 1, NULL, 10);
    }
    conform_check((t.data = calloc(t.bytes, 1)) != NULL, "calloc");
    return t;
}

static inline FILE *conform_open(const char *description, const char *mode) {
    char path[4096];
    conform_string(conform_member(description, "path"), path, sizeof path);
    FILE *file = fopen(path, mode);
    conform_check(file != NULL, path);
    return file;
}

static inline conform_tensor conform_input(const char *request, const char *name) {
    const char *description = conform_member(conform_member(request, "inputs"), name);
    conform_tensor t = conform_allocate(description);
    if (description) {
        FILE *file = conform_open(description, "rb");
        conform_check(fread(t.data, 1, t.bytes, file) == t.bytes && !fclose(file), name);
    }
    return t;
}

static inline conform_tensor conform_output(const char *request, const char *name) {
    return conform_allocate(conform_member(conform_member(request, "outputs"), name));
}

static inline void conform_write(const char *request, const char *name, conform_tensor t) {
    FILE *file = conform_open(conform_member(conform_member(request, "outputs"), name), "wb");
    conform_check(fwrite(t.data, 1, t.bytes, file) == t.bytes && !fclose(file), name);
}

// The offset of row [b,h,i], in elements. An axis of size 1 is broadcast.
static inline size_t conform_row(conform_tensor t, size_t b, size_t h, size_t i) {
    const size_t *s = t.shape;
    return ((b % s[0] * s[1] + h % s[1]) * s[2] + i % s[2]) * s[3];
}

// Greets with the given JSON members, then serves requests until the input ends.
// answer returns NULL once it has written the outputs, or else why it declines.
static inline int conform_serve(const char *capabilities, const char *(*answer)(const char *request)) {
    static char request[1 << 16];
    printf("@@conform {\"protocol\": 1, %s}\n", capabilities);
    while (!fflush(stdout) && fgets(request, sizeof request, stdin)) {
        int id = atoi(conform_member(request, "id"));
        const char *declined = answer(request);
        if (declined) {
            printf("@@conform {\"id\": %d, \"declined\": \"%s\"}\n", id, declined);
        } else {
            printf("@@conform {\"id\": %d}\n", id);
        }
    }
    return 0;
}

#endif
