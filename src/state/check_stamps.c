#include "state/check_stamps.h"

static const struct field stamp_fields[] = {
    {"Created", NULL, &type_uint, offsetof(struct check_stamp, create_index)},
    {"Modified", NULL, &type_uint, offsetof(struct check_stamp, modify_index)},
    {0},
};
static const struct type type_stamp = STRUCT_TYPE(struct check_stamp, stamp_fields);
const struct type type_check_stamps = {
    .kind = TYPE_LIST, .size = sizeof(struct check_stamps), .element = &type_stamp};

static int by_id(const void *a, const void *b)
{
    return text_compare(((const struct health_check *)a)->id, ((const struct health_check *)b)->id);
}

struct check_stamp check_stamp_at(const struct check_stamps *stamps, size_t at)
{
    return at < stamps->len ? stamps->items[at] : (struct check_stamp){0};
}

void check_stamps_renew(struct health_checks *checks, struct check_stamps *stamps,
                        const struct health_checks *old_checks, const struct check_stamps *old_stamps,
                        uint64_t index)
{
    vec_sort(checks, by_id);
    vec_clear(stamps);
    vec_each (check, checks) {
        const struct health_check *old = health_checks_find(old_checks, check->id);
        struct check_stamp stamp = {index, index};
        if (old)
            stamp = check_stamp_at(old_stamps, (size_t)(old - old_checks->items));
        if (old && !type_equal(&type_health_check, old, check))
            stamp.modify_index = index;
        vec_push(stamps, stamp);
    }
}

struct health_check *health_checks_find(const struct health_checks *checks, const char *id)
{
    return registration_find_check(&(struct registration){.checks = *checks}, id);
}

struct health_check *health_checks_set(struct health_checks *checks, const struct health_check *check)
{
    struct health_check *place = health_checks_find(checks, check->id);
    if (!place)
        place = vec_add(checks);
    type_copy(&type_health_check, place, check);
    return place;
}

bool health_checks_remove(struct health_checks *checks, const char *id)
{
    struct health_check *check = health_checks_find(checks, id);
    if (!check)
        return false;
    type_clear(&type_health_check, check);
    vec_remove(checks, (size_t)(check - checks->items));
    return true;
}

enum health_status health_checks_status(const struct health_checks *checks)
{
    return registration_status(&(struct registration){.checks = *checks});
}
