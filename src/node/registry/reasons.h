/* Puts what happens to entries and checks on record (model/journal.h), at the moment that it happens. */
#pragma once

#include "lifecycle/reconciler.h"
#include "model/journal.h"

struct allocation_services;
struct allocation_view;
struct entry_check;
struct registry_note;
struct service_entry;

/* What the record says so far, so that only news is added. */
struct entry_memo {
    struct registration *written; /* As it was before an edit, until that is written. */
    char *foreign_check;          /* The ID of someone else's check, while it is critical. */
    bool is_unwritten;
    bool is_in_outage, has_inherited_outage;
};

struct check_memo {
    uint64_t output_hash;
    nanos next_output_at;
    enum health_status status;
    bool has_result;
    bool times_startup; /* It has been watched from the task's start, and has not passed yet. */
};

/* `note` may be NULL. */
void reasons_entered(struct service_entry *entry, const struct registry_note *note);
void reasons_edited(struct service_entry *entry, const struct registration *before);
void reasons_wrote(struct service_entry *entry, enum write_reason why, const struct drift *drift);
void reasons_echoed(struct service_entry *entry);
void reasons_listed(struct service_entry *entry, const struct registration *listed);
void reasons_refused(void *entry, const char *cause);
void reasons_held_back(void *entry, const struct drift *drift);
/* With NULL, it is over. */
void reasons_outage(struct service_entry *entry, const char *cause);
void reasons_withdrawn(struct service_entry *entry, const char *why);
/* Why that view no longer wants the entry. The text is static. */
const char *reasons_for_withdrawal(const struct service_entry *entry, const struct allocation_view *view);
/* With a NULL `problem`, the service no longer has one. */
void reasons_invalid(struct allocation_services *handle, const char *service, const char *task,
                     const char *problem);
void entry_memo_clear(struct entry_memo *memo);

void reasons_check_began(struct entry_check *check);
void reasons_check_resumed(struct entry_check *check);
/* After each reading. Most record nothing. */
void reasons_check_read(struct entry_check *check);
void reasons_check_removed(struct entry_check *check);
/* `output` is what the deciding probe gave. */
void reasons_check_restart(struct entry_check *check, const char *output);
