/* Checksums and hashes. Neither is proof against data made to collide. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* As zlib's. */
uint32_t checksum_of(const void* data, size_t size);

/* Each of these goes on from an earlier digest, or from 0. */
uint64_t digest_number(uint64_t digest, uint64_t number);
uint64_t digest_bytes(uint64_t digest, const void* data, size_t size);
