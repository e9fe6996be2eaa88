#include "node/disk_fetch.h"

#include "base/file.h"
#include "base/log.h"
#include "net/loop.h"
#include "net/server_link.h"
#include "net/workers.h"
#include "node/disk_pages.h"

#define PAGE_TIMEOUT MINUTE

struct disk_fetch {
    struct server_link *servers;
    struct disk_request request;
    char *directory;
    disk_fetch_done *done; /* NULL once it is cancelled. */
    void *context;

    struct server_call *call;
    struct timer timer;
    unsigned failures;

    struct work work;
    bool is_writing;
    struct disk_page page;
    int result;
    struct error error;
};

static void ask(struct timer *timer);

void disk_fetch_cancel(struct disk_fetch *fetch)
{
    if (!fetch)
        return;
    fetch->done = NULL;
    if (fetch->is_writing)
        return;
    server_call_cancel(fetch->call);
    timer_stop(&fetch->timer);
    disk_request_clear(&fetch->request);
    disk_page_clear(&fetch->page);
    free(fetch->directory);
    free(fetch);
}

static void finish(struct disk_fetch *fetch, const struct error *err)
{
    if (fetch->done)
        fetch->done(fetch->context, err);
    disk_fetch_cancel(fetch);
}

static void write_page(struct work *work)
{
    struct disk_fetch *fetch = CONTAINER_OF(work, struct disk_fetch, work);
    struct error *err = &fetch->error;
    bool is_first = fetch->request.from.path.len == 0;
    if (is_first &&
        (directory_remove(fetch->directory, err) < 0 || directory_make(fetch->directory, 0700, err) < 0))
        fetch->result = -1;
    else
        fetch->result = disk_page_write(fetch->directory, &fetch->page, err);
}

static void on_written(struct work *work)
{
    struct disk_fetch *fetch = CONTAINER_OF(work, struct disk_fetch, work);
    fetch->is_writing = false;
    if (fetch->result < 0) {
        fetch->error.kind = ERROR_FAILED;
        error_wrap(&fetch->error, "copying the previous allocation's data");
    }
    if (!fetch->done || fetch->result < 0 || fetch->page.next.path.len == 0) {
        finish(fetch, fetch->result < 0 ? &fetch->error : NULL);
        return;
    }
    type_copy(&type_disk_position, &fetch->request.from, &fetch->page.next);
    disk_page_clear(&fetch->page);
    ask(&fetch->timer);
}

static void on_page(void *context, void *reply, const struct error *err)
{
    struct disk_fetch *fetch = context;
    struct disk_page *page = reply;
    fetch->call = NULL;
    if (err || !text_is_empty(page->delay)) {
        log_at(fetch->failures ? LOG_DEBUG : LOG_WARN, "node",
               "allocation %.8s waits for its predecessor's data: %s", fetch->request.allocation_id,
               err ? err->message : page->delay);
        timer_set_after(&fetch->timer, server_retry_delay(fetch->failures++), ask);
    } else if (!text_is_empty(page->absence)) {
        error_of_kind(&fetch->error, ERROR_NOT_FOUND, "%s", page->absence);
        finish(fetch, &fetch->error);
    } else {
        fetch->failures = 0;
        fetch->page = *page;
        *page = (struct disk_page){0};
        fetch->is_writing = true;
        work_submit(&fetch->work, WORK_SLOW, write_page, on_written);
    }
}

static void ask(struct timer *timer)
{
    struct disk_fetch *fetch = CONTAINER_OF(timer, struct disk_fetch, timer);
    fetch->call = server_link_call(
        fetch->servers, &(struct server_request){CLUSTER_DISK_PATH, &type_disk_request, &fetch->request,
                                                 &type_disk_page, PAGE_TIMEOUT, on_page, fetch});
}

struct disk_fetch *disk_fetch_start(struct server_link *servers, const char *allocation_id,
                                    const char *directory, disk_fetch_done *done, void *context)
{
    struct disk_fetch *fetch = NEW(struct disk_fetch);
    *fetch = (struct disk_fetch){servers, {text_dup(allocation_id)}, text_dup(directory), done, context};
    ask(&fetch->timer);
    return fetch;
}
