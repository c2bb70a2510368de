#include "digest.h"

#include <pthread.h>
#include <string.h>

/* Row n has the remainder of each byte when n zero bytes follow it. */
static uint32_t remainders[8][256];

static void fill_remainders(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int row = 0; row < 8; row++) {
            for (int bit = 0; bit < 8; bit++)
                remainder = remainder >> 1 ^ (remainder & 1 ? 0xEDB88320 : 0);
            remainders[row][byte] = remainder;
        }
    }
}

uint32_t checksum_of(const void* data, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_remainders);
    const unsigned char* next = data;
    uint32_t sum = UINT32_MAX;
    for (uint64_t word; size >= sizeof word; next += sizeof word, size -= sizeof word) {
        memcpy(&word, next, sizeof word);
        word ^= sum;
        sum = 0;
#pragma GCC unroll 8
        for (int byte = 0; byte < 8; byte++)
            sum ^= remainders[7 - byte][word >> 8 * byte & 255];
    }
    while (size--)
        sum = sum >> 8 ^ remainders[0][(sum ^ *next++) & 255];
    return ~sum;
}

uint64_t digest_number(uint64_t digest, uint64_t number)
{
    const uint64_t odd = 0x9E3779B97F4A7C15; /* 2^64 over the golden ratio */
    digest = ((digest ^ number) + 1) * odd;
    digest = (digest ^ digest >> 32) * odd;
    return digest ^ digest >> 29;
}

uint64_t digest_bytes(uint64_t digest, const void* data, size_t size)
{
    const unsigned char* next = data;
    digest = digest_number(digest, size);
    for (uint64_t word; size >= sizeof word; next += sizeof word, size -= sizeof word) {
        memcpy(&word, next, sizeof word);
        digest = digest_number(digest, word);
    }
    while (size--)
        digest = digest_number(digest, *next++);
    return digest;
}
