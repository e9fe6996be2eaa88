/* An allocation's files and logs. */
#include "api/nomad/client_request.h"
#include "api/nomad/client_stream.h"
#include "node/allocation_files.h"

static int make_listing(const struct slow_answer *question, void *answer, struct error *err)
{
    return allocation_file_list(question->directory, question->path, answer, err);
}

static int make_description(const struct slow_answer *question, void *answer, struct error *err)
{
    return allocation_file_stat(question->directory, question->path, answer, err);
}

static const struct slow_answer listing = {LIST_OF(&type_file_info), make_listing};
static const struct slow_answer description = {&type_file_info, make_description};

static void look_at(struct http_request *request, void *api)
{
    const struct allocation_runner *runner = client_allocation(request, api);
    if (!runner)
        return;
    struct slow_answer question = *(const struct slow_answer *)request->route->data;
    question.directory = runner->directory;
    question.path = text_or(http_query(request, "path"), "/");
    client_answer_slowly(request, &question);
}

/* False when it has replied with an error. The range's strings are left to the caller. */
static bool read_range(struct http_request *request, struct file_range *range, struct stream_style *style)
{
    struct error err;
    const char *origin = text_or(http_query(request, "origin"), "start");
    range->from_end = text_equal(origin, "end");
    if (http_query_as(request, "offset", &type_int, &range->offset, &err) < 0 ||
        http_query_as(request, "limit", &type_int, &range->limit, &err) < 0 ||
        http_query_as(request, "follow", &type_bool, &style->follow, &err) < 0)
        http_reply_error(request, &err);
    else if (range->offset < 0)
        http_reply_text(request, 400, "offset must not be negative");
    else if (!range->from_end && !text_equal(origin, "start"))
        http_reply_text(request, 400, "origin must be start or end");
    else
        return true;
    return false;
}

static const struct stream_style at_once = {0};
static const struct stream_style following = {.framed = true, .follow = true};

static void read_file(struct http_request *request, void *api)
{
    const struct allocation_runner *runner = client_allocation(request, api);
    struct stream_style style = *(const struct stream_style *)request->route->data;
    style.framed &= !http_query_flag(request, "plain");
    struct file_range range = {0};
    if (!runner || !read_range(request, &range, &style))
        return;
    if (text_is_empty(http_query(request, "path"))) {
        http_reply_text(request, 400, "must provide a file name");
        return;
    }
    range.directory = text_dup(runner->directory);
    range.path = text_dup(http_query(request, "path"));
    client_stream_file(request, range, style);
}

static void read_log(struct http_request *request, void *api)
{
    const struct allocation_runner *runner = client_allocation(request, api);
    const char *name = http_query(request, "task"), *type = http_query(request, "type");
    const struct task_runner *task = runner ? client_task(request, runner, name) : NULL;
    struct stream_style style = {.framed = !http_query_flag(request, "plain")};
    struct file_range range = {0};
    if (!task || !read_range(request, &range, &style))
        return;

    if (!text_equal(type, "stdout") && !text_equal(type, "stderr")) {
        http_reply_text(request, 400, "must provide log type (stdout/stderr)");
    } else if (task_runner_task(task)->logs->disabled) {
        http_reply_text(request, 404, "log collection is disabled for task \"%s\"", name);
    } else if (!task_runner_state(task)->started_at) {
        http_reply_text(request, 404, "task \"%s\" not started yet. No logs available", name);
    } else {
        range.directory = text_dup(runner->directory);
        range.log = text_format("%s.%s", name, type);
        client_stream_file(request, range, style);
    }
}

const struct route client_file_routes[] = {
    {METHOD_GET, "/v1/client/fs/ls/:id", MAY_READ_FS, look_at, &listing},
    {METHOD_GET, "/v1/client/fs/stat/:id", MAY_READ_FS, look_at, &description},
    {METHOD_GET, "/v1/client/fs/cat/:id", MAY_READ_FS, read_file, &at_once},
    {METHOD_GET, "/v1/client/fs/readat/:id", MAY_READ_FS, read_file, &at_once},
    {METHOD_GET, "/v1/client/fs/stream/:id", MAY_READ_FS, read_file, &following},
    {METHOD_GET, "/v1/client/fs/logs/:id", MAY_READ_LOGS, read_log},
    {0},
};
