#include "store/roster.h"

#include "base/clock.h"

#define FAILED_MEMORY (24 * HOUR)

#define AT(field) offsetof(struct member, field)
static const struct field member_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"Name", NULL, &type_string, AT(name)},
    {"Datacenter", NULL, &type_string, AT(datacenter)},
    {"Build", NULL, &type_string, AT(build)},
    {"Region", NULL, &type_string, AT(region)},
    {"Registry", NULL, &type_string, AT(registry)},
    {"ACLEnabled", NULL, &type_string, AT(has_acls)},
    {"VaultAllowsUnauthenticated", NULL, &type_string, AT(vault_is_open)},
    {"HTTPAddress", NULL, &type_string, AT(http_address)},
    {"RPCAddress", NULL, &type_string, AT(rpc_address)},
    {"FailedAt", NULL, &type_int, AT(failed_at), .flags = FIELD_NOT_STORED},
    {0},
};
#undef AT
const struct type type_member = STRUCT_TYPE(struct member, member_fields);
static const struct type *const type_members = LIST_OF(&type_member);

static int check_setting(const char *setting, const char *own, const char *theirs, const struct member *other,
                         struct error *err)
{
    if (text_is_empty(theirs) || text_equal(own, theirs))
        return 0;
    return error_of_kind(err, ERROR_CONFLICT,
                         "the %s is \"%s\" here, but \"%s\" on the running server \"%s\". Give all servers "
                         "the same; to change it, stop them all first",
                         setting, own, theirs, other->name);
}

int member_check_agrees(const struct member *self, const struct member *other, struct error *err)
{
    if (check_setting("region", self->region, other->region, other, err) < 0 ||
        check_setting("setting acl.enabled", self->has_acls, other->has_acls, other, err) < 0 ||
        check_setting("setting vault.allow_unauthenticated", self->vault_is_open, other->vault_is_open, other,
                      err) < 0)
        return -1;
    return check_setting("catalog's mode", self->registry, other->registry, other, err);
}

void roster_start(struct roster *roster, const struct member *self, bool is_shared)
{
    type_copy(&type_member, &roster->self, self);
    type_copy(&type_member, vec_add(&roster->members), self);
    roster->is_shared = is_shared;
    roster->leader = is_shared ? NULL : text_dup(self->rpc_address);
    roster->leaderless_since = clock_monotonic();
}

void roster_clear(struct roster *roster)
{
    type_clear(&type_member, &roster->self);
    type_clear(type_members, &roster->members);
    free_text(&roster->leader);
    free_text(&roster->trouble);
}

/* A server that has restarted is listed twice until its old lease runs out. */
static void add_unless_listed(struct members *members, const struct member *member, nanos failed_at)
{
    vec_each (listed, members)
        if (text_equal(listed->rpc_address, member->rpc_address) ||
            (failed_at && text_equal(listed->name, member->name)))
            return;
    struct member *added = vec_add(members);
    type_copy(&type_member, added, member);
    added->failed_at = failed_at;
}

static int by_name(const void *a, const void *b)
{
    const struct member *first = a, *second = b;
    int order = text_compare(first->name, second->name);
    return order ? order : text_compare(first->rpc_address, second->rpc_address);
}

void roster_update(struct roster *roster, const struct members *alive, const char *leader)
{
    nanos now = clock_monotonic();
    struct members members = {0};
    add_unless_listed(&members, &roster->self, 0);
    vec_each (member, alive)
        add_unless_listed(&members, member, 0);
    vec_each (known, &roster->members)
        if (!known->failed_at || now - known->failed_at < FAILED_MEMORY)
            add_unless_listed(&members, known, known->failed_at ? known->failed_at : now);
    vec_sort(&members, by_name);

    bool differs =
        !type_equal(type_members, &members, &roster->members) || !text_equal(leader, roster->leader);
    type_clear(type_members, &roster->members);
    roster->members = members;
    if (roster->leader && !leader)
        roster->leaderless_since = now;
    text_set(&roster->leader, leader);
    if (differs)
        list_each (observer, &roster->observers, struct roster_observer, link)
            observer->changed(observer);
}
