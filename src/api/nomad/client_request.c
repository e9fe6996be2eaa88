#include "api/nomad/client_request.h"

#include "net/workers.h"

struct node_runtime *client_node(struct http_request *request, const struct nomad_api *api)
{
    const char *wanted = http_query(request, "node_id");
    if (!api->node)
        http_reply_text(request, 501, "this agent is not a node: send the request to the node's own address");
    else if (!text_is_empty(wanted) && !text_equal(wanted, node_runtime_self(api->node)->id))
        http_reply_text(request, 404, "this agent is not node \"%s\": send the request to its own address",
                        wanted);
    else
        return api->node;
    return NULL;
}

struct allocation_runner *client_allocation(struct http_request *request, const struct nomad_api *api)
{
    if (!client_node(request, api))
        return NULL;
    struct error err;
    struct allocation_runner *runner = node_runtime_find(api->node, http_param(request, "id"), &err);
    if (!runner)
        http_reply_error(request, &err);
    return runner;
}

struct task_runner *client_task(struct http_request *request, const struct allocation_runner *runner,
                                const char *name)
{
    struct error err;
    struct task_runner *task = allocation_runner_task(runner, name, &err);
    if (!task)
        http_reply_error(request, &err);
    return task;
}

struct answer_job {
    struct work work;
    struct http_request *request; /* NULL once the client has gone. */
    struct slow_answer question;
    struct strlist texts;
    void *answer;
    bool failed;
    struct error error;
};

static void make_answer(struct work *work)
{
    struct answer_job *job = CONTAINER_OF(work, struct answer_job, work);
    job->failed = job->question.make(&job->question, job->answer, &job->error) < 0;
}

static void send_answer(struct work *work)
{
    struct answer_job *job = CONTAINER_OF(work, struct answer_job, work);
    if (job->request && job->failed)
        http_reply_error(job->request, &job->error);
    else if (job->request)
        http_reply_json(job->request, job->question.type, job->answer, 0);
    type_free(job->question.type, job->answer);
    strlist_clear(&job->texts);
    free(job);
}

static void on_cancelled(void *context)
{
    struct answer_job *job = context;
    job->request = NULL;
    if (work_cancel(&job->work))
        send_answer(&job->work);
}

void client_answer_slowly(struct http_request *request, const struct slow_answer *question)
{
    struct answer_job *job = NEW(struct answer_job);
    *job = (struct answer_job){
        .request = request, .question = *question, .answer = mem_alloc(1, question->type->size)};
    strlist_add(&job->texts, text_or_empty(question->directory));
    strlist_add(&job->texts, text_or_empty(question->path));
    job->question.directory = job->texts.items[0];
    job->question.path = job->texts.items[1];
    http_hold(request, on_cancelled, job);
    work_submit(&job->work, WORK_SLOW, make_answer, send_answer);
}
