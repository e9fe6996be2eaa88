/* The old node's part in moving an ephemeral disk. */
#include "api/cluster/disk_routes.h"

#include "net/workers.h"
#include "node/allocation_runner.h"
#include "node/disk_pages.h"

struct page_job {
    struct work work;
    struct http_request *request; /* NULL once the caller has gone. */
    char *directory;
    struct disk_request question;
    struct buf answer;
};

static void read_page(struct work *work)
{
    struct page_job *job = CONTAINER_OF(work, struct page_job, work);
    AUTO(disk_page_clear) struct disk_page page = {0};
    struct error err;
    if (disk_page_read(job->directory, &job->question.from, &page, &err) < 0)
        page.absence = text_dup(err.message);
    json_encode(&type_disk_page, &page, JSON_INTERNAL, &job->answer);
}

static void on_read(struct work *work)
{
    struct page_job *job = CONTAINER_OF(work, struct page_job, work);
    if (job->request)
        http_reply_json_buf(job->request, 200, &job->answer);
    buf_clear(&job->answer);
    disk_request_clear(&job->question);
    free(job->directory);
    free(job);
}

static void on_hang_up(void *context)
{
    ((struct page_job *)context)->request = NULL;
}

static void serve_page(struct http_request *request, void *runtime)
{
    AUTO(disk_request_clear) struct disk_request question = {0};
    if (!http_decode_body(request, &type_disk_request, JSON_INTERNAL, &question))
        return;
    const struct allocation_runner *runner =
        node_runtime_find(runtime, text_or_empty(question.allocation_id), NULL);
    struct disk_page refusal = {0};
    if (!runner || runner->state->directory_removed || runner->removal)
        refusal.absence = (char *)"the previous allocation's directory has been removed";
    else if (!allocation_runner_has_ended(runner))
        refusal.delay = (char *)"it is still stopping";
    if (refusal.absence || refusal.delay) {
        http_reply_json(request, &type_disk_page, &refusal, JSON_INTERNAL);
        return;
    }
    struct page_job *job = NEW(struct page_job);
    *job =
        (struct page_job){.request = request, .directory = text_dup(runner->directory), .question = question};
    question = (struct disk_request){0};
    http_hold(request, on_hang_up, job);
    work_submit(&job->work, WORK_SLOW, read_page, on_read);
}

const struct route disk_source_routes[] = {
    {METHOD_POST, CLUSTER_DISK_PAGE_PATH, 0, serve_page},
    {0},
};
