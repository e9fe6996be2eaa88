/* `muster events`: a line for each event, without a gap across reconnections. */
#include "base/json.h"
#include "cli/json_lines.h"
#include "cli/output.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define RETRY_DELAY (500 * MILLISECOND)
#define ONLY_NEW INT64_MAX

enum {
    SUMMARY_MAX_FIELDS = 5
};

/* What a line says of each topic's payload. Empty fields are left out. */
static const struct {
    const char *topic;
    bool has_uuid;
    const char *fields[SUMMARY_MAX_FIELDS];
} summaries[] = {
    {"Job", false, {"Version", "Status"}},
    {"Allocation", true, {"Name", "NodeName", "DesiredStatus", "ClientStatus", "DeploymentStatus.Healthy"}},
    {"Deployment", true, {"JobID", "JobVersion", "Status", "StatusDescription"}},
    {"Evaluation", true, {"JobID", "TriggeredBy", "Status"}},
    {"Node", true, {"Name", "Status", "SchedulingEligibility", "Drain"}},
    {"Service", false, {"Address", "Port", "Status", "Tags"}},
    {"Check", false, {"Check", "Status", "Text"}},
    {"Registration", false, {"Registry", "Changes", "Text"}},
    {"ACLToken", true, {"Name", "Type"}},
    {"ACLRole", true, {"Name"}},
};

struct watch {
    bool as_json, with_namespaces;
    int64_t next_index;
    bool has_connected, is_connected;
    int end_status; /* What the agent gave as its reason for ending the stream. */
    struct error *err;
};

static void add_field(struct buf *line, const char *path, const struct value *value)
{
    if (value->kind == VALUE_NULL || (value->kind == VALUE_STRING && text_is_empty(value->string)) ||
        (value->kind == VALUE_LIST && items_at(value, "")->len == 0))
        return;
    buf_printf(line, " %s=", text_or(text_after(path, "DeploymentStatus."), path));
    if (value->kind == VALUE_STRING && !strpbrk(value->string, " \"=\n"))
        buf_add_text(line, value->string);
    else
        json_encode(&type_value, value, 0, line);
}

static void print_event(const struct watch *watch, const struct value *event, nanos time)
{
    const char *topic = text_at(event, "Topic"), *key = text_at(event, "Key");
    const struct value *payload = value_at(value_at(event, "Payload"), topic);
    const char *service = text_at(payload, "ServiceName");
    AUTO(buf_clear) struct buf details = {0};
    bool has_uuid = false;
    if (watch->with_namespaces)
        add_field(&details, "Namespace", value_at(event, "Namespace"));
    if (*text_at(payload, "AllocID"))
        buf_printf(&details, " AllocID=%s", id_cell(payload, "AllocID"));
    for (size_t i = 0; i < ARRAY_LEN(summaries); i++) {
        if (!text_equal(summaries[i].topic, topic))
            continue;
        has_uuid = summaries[i].has_uuid;
        for (size_t at = 0; at < SUMMARY_MAX_FIELDS && summaries[i].fields[at]; at++)
            add_field(&details, summaries[i].fields[at], value_at(payload, summaries[i].fields[at]));
    }
    say("%s  %4s  %-12s  %-22s  %s%s%s\n", when_text(time).text, int_cell(event, "Index"), topic,
        text_at(event, "Type"), has_uuid ? id_text(key).text : text_or(service, key), details.len ? " " : "",
        buf_text(&details));
}

static void take_frame(const struct value *frame, void *context)
{
    struct watch *watch = context;
    if (watch->has_connected && !watch->is_connected)
        remark("Connected again.");
    watch->has_connected = watch->is_connected = true;
    if (*text_at(frame, "Error")) {
        watch->end_status = (int)int_at(frame, "Status");
        error_set(watch->err, "%s", text_at(frame, "Error"));
    }
    if (int_at(frame, "Index") == 0)
        return; /* A frame that was cut short comes again whole, or is reported as missed. */
    if (value_at(frame, "MissedFrom")->kind != VALUE_NULL)
        remark("Any events from index %s to %s were missed: the server does not have them.",
               int_cell(frame, "MissedFrom"), int_cell(frame, "Index"));
    vec_each (event, items_at(frame, "Events")) {
        if (watch->as_json)
            print_json_line(event);
        else
            print_event(watch, event, time_at(frame, "Time"));
    }
    watch->next_index = int_at(frame, "Index") + 1;
}

/* Returns the status that the stream ended with: 0 for a broken connection. */
static int follow_once(struct client *client, struct watch *watch)
{
    AUTO(buf_clear) struct buf target = {0};
    buf_printf(&target, "/v1/event/stream?progress=true&index=%" PRId64, watch->next_index);
    AUTO(strlist_clear) struct strlist topics = {0};
    flag_all(client->invocation, "topic", &topics);
    vec_each (topic, &topics)
        http_add_query(&target, "topic", *topic);
    watch->end_status = 0;
    if (client_follow_lines(client, target.data, take_frame, watch) < 0)
        return client->status;
    if (!watch->end_status)
        error_set(&client->err, "the agent has ended the stream");
    return watch->end_status;
}

static int follow_events(struct client *client)
{
    struct watch watch = {
        .as_json = flag_is_on(client->invocation, "json"),
        .with_namespaces = text_equal(client->namespace, "*"),
        .next_index = ONLY_NEW,
        .err = &client->err,
    };
    uint64_t index;
    if (flag_value(client->invocation, "index", &index))
        watch.next_index = (int64_t)MIN(index, ONLY_NEW);
    for (;; usleep(RETRY_DELAY / MICROSECOND)) {
        int status = follow_once(client, &watch);
        if (!watch.has_connected || (status != 0 && status != 429 && status != 503))
            return -1;
        if (watch.is_connected)
            remark("The stream broke: %.*s. Trying to go on from index %" PRId64 ".",
                   (int)strcspn(client->err.message, "\n"), client->err.message, watch.next_index);
        watch.is_connected = false;
    }
}

static const struct flag event_flags[] = {
    {"topic", "TOPIC[:KEY]", "Only this topic, and only what concerns that ID or job. May be repeated."},
    {"index", "N", "Start at that index, or with 0 at the oldest event that is kept.", &type_uint},
    {"json", NULL, "Print each event whole, as a line of JSON."},
    {0},
};

const struct command event_commands[] = {
    {
        .name = "events",
        .summary = "Follow what happens in the cluster",
        .details = "Prints new events until it is interrupted. If the connection breaks, it goes on where it "
                   "left off, and says so if events were missed.\n"
                   "The topics are Job, Allocation, Deployment, Evaluation, Node, NodePool, Service, Check, "
                   "Registration, Variable, KV, ACLToken, ACLPolicy and ACLRole.",
        .example = "muster events -topic=Deployment:web -topic=Check:web\nmuster events -index=0 -json",
        .flags = {event_flags, verbose_flags, client_flags},
        .ask = follow_events,
    },
    {0},
};
