/* What the services keep in the node's store, so that a restart of the agent changes nothing. None of it
 * says what should be registered: a lost note costs at most one write, and a check's memory. */
#pragma once

#include "base/record.h"
#include "lifecycle/check.h"
#include "lifecycle/reconciler.h"

struct check_note {
    nanos run; /* The rest holds only for this run. */
    struct check_state state;
    nanos unhealthy_since;
    nanos changed_at;
    char *output;
};

/* The ID of the one note that is about no entry. */
#define NOTE_OF_CHOICE "registry"

struct registry_note {
    struct record record;
    char *id; /* A service's. */
    struct registry_echo echo;
    MAP(struct check_note) checks;
    char *foreign_check; /* These two are of its entry_memo. */
    bool is_in_outage;
    bool uses_consul; /* In NOTE_OF_CHOICE. */
};

extern const struct type type_registry_note;
