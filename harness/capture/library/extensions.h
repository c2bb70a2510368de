/* Hooks the functions that a program finds by name, and that no dispatch table holds. */
#pragma once

/* Returns what the program is to call in place of the driver's function. */
void* hooked_extension(const char* name, void* real);
