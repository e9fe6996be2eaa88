/* Downloads a task's artifacts, one after another and each only once, through muster-fetch. */
#include "base/byte_size.h"
#include "base/helper_program.h"
#include "base/json.h"
#include "model/artifact_source.h"
#include "net/subprocess.h"
#include "node/allocation_runner.h"
#include "node/task_events.h"
#include "node/task_files.h"
#include "node/task_steps.h"

#include <string.h>

#define FAILURE "Failed Artifact Download"
#define PROGRESS "Downloading Artifacts"

struct artifact_step {
    struct task_runner *task;
    struct subprocess *fetcher;
    char *shown; /* The source being fetched. */
    bool is_git;
};

DEFINE_CLEAR(fetch_request_clear, struct fetch_request, type_fetch_request)

static void fetch_next(struct artifact_step *step);

static void *open_artifacts(struct task_runner *task)
{
    if (task_runner_task(task)->artifacts.len == 0)
        return NULL;
    struct artifact_step *step = NEW(struct artifact_step);
    step->task = task;
    return step;
}

static const struct artifact_config *config_of(const struct artifact_step *step)
{
    return &step->task->allocation->node->options.config->artifact;
}

static nanos timeout_of(const struct artifact_step *step)
{
    return step->is_git ? config_of(step)->git_timeout : config_of(step)->http_read_timeout;
}

static void give_up(struct artifact_step *step, struct error *err)
{
    error_wrap(err, "failed to download artifact%s%s", step->shown ? " " : "", text_or_empty(step->shown));
    task_step_done(step->task, FAILURE, err);
}

static void on_progress(struct buf *output, void *context)
{
    struct artifact_step *step = context;
    for (const char *end; (end = memchr(buf_text(output), '\n', output->len));) {
        size_t len = (size_t)(end - output->data);
        task_runner_event(step->task, PROGRESS, "%s: %.*s", step->shown, (int)len, output->data);
        buf_consume(output, len + 1);
    }
}

static void on_fetched(struct subprocess_result *result, void *context)
{
    struct artifact_step *step = context;
    step->fetcher = NULL;
    struct error err;
    if (subprocess_check(result, &err) == 0) {
        task_runner_preparation(step->task)->artifacts_fetched++;
        allocation_runner_changed(step->task->allocation);
        fetch_next(step);
        return;
    }
    if (result->timed_out)
        error_set(&err, "it took longer than the node's %s of %s",
                  step->is_git ? "git_timeout" : "http_read_timeout", duration_text(timeout_of(step)).text);
    else if (result->exit_code == 1 && result->errors.len > 0)
        error_set(&err, "%s", text_trim(result->errors.data));
    give_up(step, &err);
}

/* Only what a download needs of the agent's environment, and what the operator adds. */
static void list_environment(const struct artifact_config *config, struct strlist *env)
{
    AUTO(strlist_clear) struct strlist names = {0};
    strlist_split(&names, "PATH,HOME,ASAN_OPTIONS,UBSAN_OPTIONS", ',');
    strlist_split(&names, config->set_environment_variables, ',');
    vec_each (name, &names) {
        const char *value = getenv(text_trim(*name));
        if (value)
            vec_push(env, text_format("%s=%s", *name, value));
    }
    vec_push(env, NULL);
}

static int build_request(struct artifact_step *step, const struct task_artifact *artifact,
                         struct fetch_request *request, struct error *err)
{
    type_copy(&type_task_artifact, &request->artifact, artifact);
    AUTO(task_env_clear) struct task_env env = task_runner_env(step->task, true);
    task_env_expand_fields(&env, &type_task_artifact, &request->artifact);
    AUTO(artifact_source_clear) struct artifact_source source = {0};
    AUTO(task_path_clear) struct task_path path = {0};
    text_set(&step->shown, NULL);
    if (artifact_source_parse(&request->artifact, &source, err) < 0)
        return -1;
    step->shown = TAKE(source.shown);
    step->is_git = source.is_git;
    if (task_path_resolve(step->task, request->artifact.destination, PATH_TO_WRITE, &path, err) < 0)
        return -1;
    text_replace(&request->artifact.destination, TAKE(path.rest));
    request->root = TAKE(path.branch);
    /* No task's name holds a backslash, so no task can have this as its directory. */
    request->scratch = text_format("%s/.fetch\\%zu", step->task->allocation->directory, step->task->index);
    request->max_entries = config_of(step)->decompression_file_count_limit;
    byte_size_parse(config_of(step)->http_max_size, &request->max_download_bytes);
    byte_size_parse(config_of(step)->decompression_size_limit, &request->max_unpacked_bytes);
    return 0;
}

/* The request goes to its standard input, since a command line is no place for credentials. */
static int start_fetcher(struct artifact_step *step, const struct task_artifact *artifact, struct error *err)
{
    AUTO(fetch_request_clear) struct fetch_request request = {FETCH_PROTOCOL_VERSION};
    if (build_request(step, artifact, &request, err) < 0)
        return -1;
    AUTO(free_text) char *program = helper_program_path("muster-fetch", err);
    if (!program)
        return -1;
    AUTO(free_text) char *input = json_encode_text(&type_fetch_request, &request, JSON_INTERNAL);
    AUTO(strlist_clear) struct strlist env = {0};
    list_environment(config_of(step), &env);
    struct subprocess_options options = {
        .argv = (const char *const[]){program, NULL},
        .env = (const char *const *)env.items,
        .input = input,
        .input_len = strlen(input),
        .timeout = timeout_of(step),
        .printed = on_progress,
    };
    step->fetcher = subprocess_start(&options, on_fetched, step, err);
    return step->fetcher ? 0 : -1;
}

static const struct task_artifact *next_artifact(const struct artifact_step *step)
{
    const struct task *spec = task_runner_task(step->task);
    uint64_t fetched = task_runner_preparation(step->task)->artifacts_fetched;
    return fetched < spec->artifacts.len ? &spec->artifacts.items[fetched] : NULL;
}

static void fetch_next(struct artifact_step *step)
{
    struct error err;
    if (!next_artifact(step))
        task_step_done(step->task, FAILURE, NULL);
    else if (start_fetcher(step, next_artifact(step), &err) < 0)
        give_up(step, &err);
}

static void prepare_artifacts(void *state)
{
    struct artifact_step *step = state;
    if (next_artifact(step))
        task_runner_event(step->task, PROGRESS, "Client is downloading artifacts");
    fetch_next(step);
}

static void close_artifacts(void *state)
{
    struct artifact_step *step = state;
    subprocess_cancel(step->fetcher);
    free(step->shown);
    free(step);
}

const struct task_step artifact_step = {open_artifacts, prepare_artifacts, NULL, close_artifacts};
