/* How the check of a configuration block tells of each thing that is wrong with it. */
#pragma once

#include "base/fields.h"

struct setting_check {
    /* `setting` is a path within the block, and `problem` goes on from there to make a sentence:
     * "reserved.cpu" and "must not be negative". A label follows its block after a colon: "host_volume:db".
     */
    void (*report)(void *context, const char *setting, const char *problem);
    void *context;
};

void setting_refuse(const struct setting_check *check, const char *setting, const char *format, ...)
    PRINTF(3, 4);
/* "must be <wanted>, not "<given>"" */
void setting_want(const struct setting_check *check, const char *setting, const char *wanted,
                  const char *given);
/* Refuses each negative number or duration among the block's own fields. `prefix` is "" or ends with a dot.
 */
void setting_check_amounts(const struct setting_check *check, const char *prefix, const struct type *type,
                           const void *block);
