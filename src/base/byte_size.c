#include "base/byte_size.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const char prefixes[] = "kMGTP";

bool byte_size_parse(const char *text, uint64_t *out)
{
    if (!isdigit((uint8_t)text_or_empty(text)[0]))
        return false;
    char *unit;
    double amount = strtod(text, &unit);
    unit += strspn(unit, " ");
    const char *prefix =
        *unit ? strchr(prefixes, *unit == 'k' || *unit == 'K' ? 'k' : toupper((uint8_t)*unit)) : NULL;
    if (prefix) {
        bool is_binary = tolower((uint8_t)unit[1]) == 'i';
        for (const char *at = prefixes; at <= prefix; at++)
            amount *= is_binary ? 1024 : 1000;
        unit += 1 + is_binary;
    }
    if ((*unit && !text_equal_nocase(unit, "b")) || amount >= 0x1p63)
        return false;
    *out = (uint64_t)amount;
    return true;
}

struct byte_size_text byte_size_text(uint64_t bytes)
{
    struct byte_size_text result;
    snprintf(result.text, sizeof result.text, "%ju B", (uintmax_t)bytes);
    double amount = (double)bytes;
    for (const char *prefix = prefixes; *prefix && amount >= 1000; prefix++) {
        amount /= 1000;
        snprintf(result.text, sizeof result.text, "%.*f %cB", amount < 10, amount, *prefix);
    }
    return result;
}
