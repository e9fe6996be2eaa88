#include "node/registry/notes.h"

#include "node/registry/services.h"
#include "state/table.h"

#define AT(member) offsetof(struct check_note, member)
static const struct field check_fields[] = {
    {"Run", NULL, &type_int, AT(run)},
    {"State", NULL, &type_check_state, AT(state)},
    {"UnhealthySince", NULL, &type_int, AT(unhealthy_since)},
    {"ChangedAt", NULL, &type_int, AT(changed_at)},
    {"Output", NULL, &type_string, AT(output)},
    {0},
};
#undef AT
static const struct type type_check_note = STRUCT_TYPE(struct check_note, check_fields);

#define AT(member) offsetof(struct registry_note, member)
static const struct field note_fields[] = {
    {"ID", NULL, &type_string, AT(id)},
    {"Echo", NULL, &type_registry_echo, AT(echo)},
    {"Checks", NULL, MAP_TO(&type_check_note), AT(checks)},
    {"ForeignCheck", NULL, &type_string, AT(foreign_check)},
    {"InOutage", NULL, &type_bool, AT(is_in_outage)},
    {"UsesConsul", NULL, &type_bool, AT(uses_consul)},
    RECORD_FIELDS,
    {0},
};
#undef AT
const struct type type_registry_note = STRUCT_TYPE(struct registry_note, note_fields);

static struct key note_key(const void *record)
{
    return KEY(((const struct registry_note *)record)->id);
}

const struct table registry_notes_table = {
    "registry-notes", &type_registry_note, 1, {note_key}, .is_packed = true};
