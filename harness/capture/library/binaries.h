/* Follows a binary back to its source, in this process and in later ones. */
#pragma once
#include "origin.h"

void remember_binary(const void* binary, size_t size, Origin* origin);
Origin* origin_of_binary(const void* binary, size_t size);
