/* Bytes that grow, with a zero after them. A text starts zeroed. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char* data;
    size_t size, capacity;
    /* Memory ran out, so some of it is missing. */
    bool failed;
} Text;

/* The reason of a miss, for whoever finds that. */
extern const char NO_MEMORY[];

void text_add(Text* text, const void* data, size_t size);
void text_print(Text* text, const char* format, ...) __attribute__((format(printf, 2, 3)));
/* As a JSON string. */
void text_quote(Text* text, const char* string);
/* Never null. */
const char* text_string(const Text* text);
void text_free(Text* text);
