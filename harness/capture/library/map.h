/* From numbers to numbers. It starts zeroed, and its user does the locking. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    struct MapEntry** chains;
    size_t chain_count, entry_count;
} Map;

/* 0 stands for no entry, and setting it removes one. */
uint64_t map_get(const Map* map, uint64_t key);
bool map_set(Map* map, uint64_t key, uint64_t value);
