/* The node's standing with its servers: it registers, sends heartbeats, waits for changed allocations
 * and reports on its own. Whatever fails is tried again for ever, and nothing here ever stops a task. */
#pragma once

#include "base/list.h"
#include "model/cluster_protocol.h"
#include "net/server_link.h"

struct session_hooks {
    /* A server has accepted a registration. */
    void (*joined)(void *context, const struct cluster_session *terms);
    /* Each allocation has its job. Take a reference to what you keep. */
    void (*changed)(void *context, const struct cluster_changes *changes);
    /* A server has answered, and will not miss the node before that time on the monotonic clock. */
    void (*heard)(void *context, nanos until);
};

struct session;

/* Borrows all its arguments, and registers in the next turn of the loop. */
struct session *session_new(struct server_link *servers, const struct node *self,
                            const struct session_hooks *hooks, void *context);
/* Accepts NULL. */
void session_free(struct session *session);

/* As of the last answer to a registration or a heartbeat. */
struct session_standing {
    bool has_joined, is_ineligible;
};

/* Accepts NULL. */
struct session_standing session_standing(const struct session *session);

/* `self` has changed. */
void session_register_again(struct session *session);

/* Embedded in whatever owns a report, which is read when it is sent. */
struct report_slot {
    const struct allocation_report *report;
    struct link waiting, sending;
    /* Optional. A server has stored the report's reasons up to that one. */
    void (*reasons_delivered)(struct report_slot *slot, uint64_t sequence);
    uint64_t last_reason_sent;
};

/* Has the report delivered. Unless it is urgent, it waits a moment for others to share its call. */
void session_report(struct session *session, struct report_slot *slot, bool urgent);
/* Before the slot is freed. */
void report_slot_withdraw(struct report_slot *slot);
