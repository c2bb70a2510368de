#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char NO_MEMORY[] = "there was too little memory to copy it";

static bool make_room(Text* text, size_t more)
{
    const size_t needed = text->size + more + 1;
    if (!text->failed && needed > text->capacity) {
        const size_t capacity = needed + text->size;
        char* data = realloc(text->data, capacity);
        if (data)
            *text = (Text){data, text->size, capacity, false};
        else
            text->failed = true;
    }
    return !text->failed;
}

void text_add(Text* text, const void* data, size_t size)
{
    if (size && make_room(text, size)) {
        memcpy(text->data + text->size, data, size);
        text->data[text->size += size] = 0;
    }
}

void text_print(Text* text, const char* format, ...)
{
    va_list values;
    va_start(values, format);
    const int size = vsnprintf(NULL, 0, format, values);
    va_end(values);
    if (size > 0 && make_room(text, size)) {
        va_start(values, format);
        text->size += vsnprintf(text->data + text->size, size + 1, format, values);
        va_end(values);
    }
}

void text_quote(Text* text, const char* string)
{
    text_add(text, "\"", 1);
    for (; *string; string++) {
        if ((unsigned char)*string < ' ' || *string == '"' || *string == '\\')
            text_print(text, "\\u%04x", *string);
        else
            text_add(text, string, 1);
    }
    text_add(text, "\"", 1);
}

const char* text_string(const Text* text)
{
    return text->size ? text->data : "";
}

void text_free(Text* text)
{
    free(text->data);
    *text = (Text){0};
}
