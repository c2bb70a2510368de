#include "map.h"

#include <stdlib.h>

#include "digest.h"

typedef struct MapEntry {
    uint64_t key, value;
    struct MapEntry* next;
} Entry;

/* The link that points to the key's entry, or the empty one at the end of its chain. */
static Entry** link_to(const Map* map, uint64_t key)
{
    Entry** link = &map->chains[digest_number(0, key) & (map->chain_count - 1)];
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    return link;
}

static void grow(Map* map)
{
    Map larger = {NULL, map->chain_count ? 2 * map->chain_count : 64, map->entry_count};
    if (!(larger.chains = calloc(larger.chain_count, sizeof *larger.chains)))
        return;
    for (size_t chain = 0; chain < map->chain_count; chain++) {
        for (Entry* entry; (entry = map->chains[chain]);) {
            map->chains[chain] = entry->next;
            entry->next = NULL;
            *link_to(&larger, entry->key) = entry;
        }
    }
    free(map->chains);
    *map = larger;
}

uint64_t map_get(const Map* map, uint64_t key)
{
    const Entry* entry = map->chains ? *link_to(map, key) : NULL;
    return entry ? entry->value : 0;
}

bool map_set(Map* map, uint64_t key, uint64_t value)
{
    if (map->entry_count >= map->chain_count)
        grow(map);
    if (!map->chains)
        return false;
    Entry **link = link_to(map, key), *entry = *link;
    if (entry && value) {
        entry->value = value;
    } else if (entry) {
        *link = entry->next;
        free(entry);
        map->entry_count--;
    } else if (value) {
        if (!(entry = malloc(sizeof *entry)))
            return false;
        *entry = (Entry){key, value, NULL};
        *link = entry;
        map->entry_count++;
    }
    return true;
}
