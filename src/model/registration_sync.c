#include "model/registration_sync.h"

#define AT(member) offsetof(struct registration_sync, member)
static const struct field sync_fields[] = {
    {"Session", NULL, &type_string, AT(session)},
    {"Sequence", NULL, &type_uint, offsetof(struct registration_sync, sequence)},
    {"Entries", NULL, &type_registration_list, AT(entries)},
    {"Removals", NULL, &type_strlist, AT(removals)},
    {0},
};
#undef AT
const struct type type_registration_sync = STRUCT_TYPE(struct registration_sync, sync_fields);

#define AT(member) offsetof(struct registration_sync_reply, member)
static const struct field reply_fields[] = {
    {"Session", NULL, &type_string, AT(session)},
    {"Entries", NULL, &type_registration_list, AT(entries)},
    {0},
};
#undef AT
const struct type type_registration_sync_reply = STRUCT_TYPE(struct registration_sync_reply, reply_fields);
