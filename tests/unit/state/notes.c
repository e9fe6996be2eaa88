#include "unit/state/notes.h"

static const struct field note_fields[] = {
    {"Name", NULL, &type_string, offsetof(struct note, name)},
    {"Owner", NULL, &type_string, offsetof(struct note, owner)},
    RECORD_FIELDS,
    {0},
};
static const struct type type_note = STRUCT_TYPE(struct note, note_fields);

static struct key by_name(const void *record)
{
    return KEY(((const struct note *)record)->name);
}

static struct key by_owner(const void *record)
{
    const struct note *note = record;
    return text_is_empty(note->owner) ? NO_KEY : KEY(note->owner);
}

const struct table notes_table = {"notes", &type_note, 1, {by_name, by_owner}};
const struct table *const note_tables[] = {&notes_table, NULL};

void put_note(struct batch *batch, const char *name, const char *owner)
{
    struct note *note = record_new(&type_note);
    note->name = text_dup(name);
    note->owner = text_dup(owner);
    batch_put(batch, &notes_table, note);
}

const char *note_owner(const struct state *state, const char *name)
{
    const struct note *note = state_get(state, &notes_table, KEY(name));
    return note ? text_or_empty(note->owner) : NULL;
}
