/* Splits build options into words. */
#pragma once
#include "text.h"

/* Replaces `word` by the next one, without its quotes, and moves past it. False at the end. */
bool next_option(const char** options, Text* word);
