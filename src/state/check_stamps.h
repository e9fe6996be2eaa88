/* When each check of a record was made and last changed. A record's own index moves with any of its parts,
 * and an answer about one part must not. */
#pragma once

#include "model/registration.h"

struct check_stamp {
    uint64_t create_index, modify_index;
};

/* In the order of the checks. */
struct check_stamps {
    VEC_OF(struct check_stamp);
};

extern const struct type type_check_stamps;

/* Sorts `checks` by ID and stamps them anew. Those that are as in `old_checks` keep their `old_stamps`. */
void check_stamps_renew(struct health_checks *checks, struct check_stamps *stamps,
                        const struct health_checks *old_checks, const struct check_stamps *old_stamps,
                        uint64_t index);
/* Zeroed for a check that has none. */
struct check_stamp check_stamp_at(const struct check_stamps *stamps, size_t at);

/* NULL when there is none with that ID. */
struct health_check *health_checks_find(const struct health_checks *checks, const char *id);
/* Copies `check` over the one with its ID, or to the end. */
struct health_check *health_checks_set(struct health_checks *checks, const struct health_check *check);
/* False when there was none. */
bool health_checks_remove(struct health_checks *checks, const char *id);
/* The worst of them. With none, it is passing. */
enum health_status health_checks_status(const struct health_checks *checks);
