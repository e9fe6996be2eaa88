/* The built-in catalog as a registry: steps gather into calls to the servers, one call at a time. */
#include "base/json.h"
#include "base/log.h"
#include "model/registration_sync.h"
#include "net/server_link.h"
#include "node/registry/registry.h"

#include <string.h>

enum {
    STEPS_PER_CALL = 256,
    BYTES_PER_CALL = 512 * 1024 /* Well within one batch of the servers' store. */
};

#define LIST_TIMEOUT (30 * SECOND)

struct parcel {
    struct registration_sync changes;
    VEC(struct reconciled *) subjects;
    size_t bytes;
    bool was_sent_again;
    struct link link;
};

struct builtin_registry {
    struct registry registry;
    struct server_link *servers;
    char *session;
    uint64_t sequence;
    bool wants_list;
    struct list parcels; /* Not yet sent. */
    struct parcel *open; /* The last of them, which more steps may join. */
    struct parcel *sent; /* NULL while `call` is a listing. */
    struct parcel *held; /* Its session had ended, so it waits for a listing to open the next. */
    struct server_call *call;
    struct deferred dispatch;
};

static void on_dispatch(struct deferred *dispatch);

static void parcel_free(struct parcel *parcel)
{
    link_remove(&parcel->link);
    type_clear(&type_registration_sync, &parcel->changes);
    vec_clear(&parcel->subjects);
    free(parcel);
}

static void finish_parcel(struct builtin_registry *builtin, struct parcel *parcel,
                          const struct registry_outcome *outcome)
{
    if (parcel == builtin->open)
        builtin->open = NULL;
    vec_each (subject, &parcel->subjects)
        registry_finish(&builtin->registry, *subject, outcome);
    parcel_free(parcel);
}

static void send_held_first(struct builtin_registry *builtin)
{
    struct parcel *held = TAKE(builtin->held);
    if (!held)
        return;
    held->was_sent_again = true;
    list_append(&builtin->parcels, &held->link);
    for (struct link *later; (later = list_first(&builtin->parcels)) != &held->link;) {
        link_remove(later);
        list_append(&builtin->parcels, later);
    }
}

static void on_reply(void *context, void *body, const struct error *err)
{
    struct builtin_registry *builtin = context;
    struct registration_sync_reply *reply = body;
    builtin->call = NULL;
    defer(&builtin->dispatch, on_dispatch);

    /* The servers are there, and have only restarted. As an outage, this would let a stop go on unwithdrawn.
     */
    if (err && err->kind == ERROR_CONFLICT && builtin->sent && !builtin->sent->was_sent_again) {
        builtin->held = TAKE(builtin->sent);
        reconciler_refresh(registry_steer(&builtin->registry));
        return;
    }

    struct registry_outcome outcome = {REGISTRY_DONE};
    if (err) {
        bool is_refusal = err->kind == ERROR_INVALID || err->kind == ERROR_TOO_LARGE;
        outcome =
            (struct registry_outcome){is_refusal ? REGISTRY_REFUSED : REGISTRY_UNREACHABLE, err->message};
    }
    if (builtin->sent) {
        finish_parcel(builtin, TAKE(builtin->sent), &outcome);
    } else {
        text_replace(&builtin->session, err ? NULL : TAKE(reply->session));
        outcome.listing = err ? NULL : &reply->entries;
        registry_finish(&builtin->registry, NULL, &outcome);
        send_held_first(builtin);
    }
    if (outcome.verdict == REGISTRY_UNREACHABLE)
        text_set(&builtin->session, NULL);
}

static void on_dispatch(struct deferred *dispatch)
{
    struct builtin_registry *builtin = CONTAINER_OF(dispatch, struct builtin_registry, dispatch);
    if (builtin->call || (builtin->held && !builtin->wants_list))
        return;
    if (!builtin->session)
        list_each (parcel, &builtin->parcels, struct parcel, link)
            finish_parcel(builtin, parcel,
                          &(struct registry_outcome){REGISTRY_UNREACHABLE, "the servers do not answer"});

    struct registration_sync asking_for_list = {0};
    struct server_request request = {.path = CLUSTER_SERVICES_PATH,
                                     .body_type = &type_registration_sync,
                                     .body = &asking_for_list,
                                     .reply_type = &type_registration_sync_reply,
                                     .done = on_reply,
                                     .context = builtin};
    if (builtin->wants_list) {
        builtin->wants_list = false;
        request.timeout = LIST_TIMEOUT;
    } else if ((builtin->sent = list_head(&builtin->parcels, struct parcel, link))) {
        link_remove(&builtin->sent->link);
        if (builtin->sent == builtin->open)
            builtin->open = NULL;
        text_set(&builtin->sent->changes.session, builtin->session);
        builtin->sent->changes.sequence = ++builtin->sequence;
        request.body = &builtin->sent->changes;
    } else {
        return;
    }
    builtin->call = server_link_call(builtin->servers, &request);
}

/* A large entry travels alone, so that its refusal holds no other back. */
static struct parcel *parcel_with_room(struct builtin_registry *builtin, size_t bytes)
{
    struct parcel *parcel = builtin->open;
    if (!parcel || parcel->subjects.len == STEPS_PER_CALL || parcel->bytes + bytes > BYTES_PER_CALL) {
        parcel = builtin->open = NEW(struct parcel);
        list_append(&builtin->parcels, &parcel->link);
    }
    parcel->bytes += bytes;
    return parcel;
}

static void perform(struct registry *registry, const struct registry_step *step)
{
    struct builtin_registry *builtin = CONTAINER_OF(registry, struct builtin_registry, registry);
    defer(&builtin->dispatch, on_dispatch);
    if (step->action == REGISTRY_LIST) {
        builtin->wants_list = true;
        return;
    }

    struct parcel *parcel;
    if (step->action == REGISTRY_REMOVE) {
        log_debug("registry", "removing %s from the catalog", step->id);
        parcel = parcel_with_room(builtin, strlen(step->id));
        strlist_add(&parcel->changes.removals, step->id);
    } else {
        AUTO(buf_clear) struct buf encoded = {0};
        json_encode(&type_registration, &step->registration, JSON_INTERNAL, &encoded);
        parcel = parcel_with_room(builtin, encoded.len);
        type_copy(&type_registration, vec_add(&parcel->changes.entries), &step->registration);
    }
    vec_push(&parcel->subjects, step->subject);
}

static void release(struct registry *registry)
{
    struct builtin_registry *builtin = CONTAINER_OF(registry, struct builtin_registry, registry);
    defer_cancel(&builtin->dispatch);
    server_call_cancel(builtin->call);
    if (builtin->sent)
        parcel_free(builtin->sent);
    if (builtin->held)
        parcel_free(builtin->held);
    list_each (parcel, &builtin->parcels, struct parcel, link)
        parcel_free(parcel);
    free(builtin->session);
    free(builtin);
}

static const struct registry_kind kind = {"the built-in catalog",
                                          {.parallel_steps = (size_t)2 * STEPS_PER_CALL, .is_faithful = true},
                                          perform,
                                          release};

struct registry *builtin_registry_new(struct server_link *servers)
{
    struct builtin_registry *builtin = NEW(struct builtin_registry);
    builtin->registry.kind = &kind;
    builtin->servers = servers;
    return &builtin->registry;
}
