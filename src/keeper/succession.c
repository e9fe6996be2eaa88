#include "keeper/succession.h"

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "keeper/descriptors.h"
#include "keeper/runs.h"
#include "keeper/spawn.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Handed over in memory, so that an upgrade works on a full disk too. */
struct handed_run {
    struct run_record record;
    struct keeper_exit exit; /* Of a run that is being swept. */
};

struct handed_runs {
    VEC_OF(struct handed_run);
};

#define AT(member) offsetof(struct handed_run, member)
static const struct field handed_run_fields[] = {
    {"Record", NULL, &type_run_record, AT(record)},
    {"Exit", NULL, &type_keeper_exit, AT(exit)},
    {0},
};
#undef AT
static const struct type type_handed_run = STRUCT_TYPE(struct handed_run, handed_run_fields);

static const struct type *const type_handed_runs = LIST_OF(&type_handed_run);

static void clear_handed_runs(struct handed_runs *runs)
{
    type_clear(type_handed_runs, runs);
}

static void adopt_all(struct handed_runs *runs)
{
    vec_each (run, runs)
        kept_run_adopt(&run->record, run->exit.time ? &run->exit : NULL);
}

int succession_adopt(struct error *err)
{
    AUTO(strlist_clear) struct strlist names = {0};
    if (directory_make(KEEPER_RUNS_FOLDER, 0700, err) < 0 ||
        directory_list(KEEPER_RUNS_FOLDER, &names, err) < 0)
        return -1;
    AUTO(clear_handed_runs) struct handed_runs runs = {0};
    vec_each (name, &names) {
        if (!run_key_is_valid(*name) || run_record_load(*name, &vec_add(&runs)->record, err) == 0)
            continue;
        if (err->kind != ERROR_INVALID)
            return -1;
        log_warn("keeper", "%s, and its run is forgotten", err->message);
        run_files_remove(*name);
        vec_remove(&runs, runs.len - 1);
    }
    /* One that could not be watched would be taken for ended, and started a second time. */
    size_t live = 0;
    vec_each (run, &runs)
        live += run->record.exit.time == 0;
    if (descriptors_allow_adoption(live, err) < 0)
        return -1;
    adopt_all(&runs);
    return 0;
}

static void set_inheritance(int flags)
{
    fcntl(KEEPER_LOCK_FD, F_SETFD, flags);
    fcntl(connections_listener_fd(), F_SETFD, flags);
    dict_each (run, &kept_runs.by_key, struct kept_run)
        for (size_t stream = 0; stream < ARRAY_LEN(run->outputs); stream++)
            fcntl(run->outputs[stream].watch.fd, F_SETFD, flags);
}

static char *describe_runs(void)
{
    AUTO(free_vec) struct handed_runs runs = {0}; /* The records in it are borrowed. */
    dict_each (run, &kept_runs.by_key, struct kept_run) {
        struct handed_run *handed = vec_add(&runs);
        *handed = (struct handed_run){run->record, run->exit};
        handed->record.stdout_fd = MAX(run->outputs[0].watch.fd, 0);
        handed->record.stderr_fd = MAX(run->outputs[1].watch.fd, 0);
    }
    return json_encode_text(type_handed_runs, &runs, JSON_INTERNAL);
}

int succession_execute(char *program, char *identity, struct error *err)
{
    AUTO(free_text) char *runs = describe_runs();
    AUTO(close_fd) int handover = memory_file("runs", runs, 0, err);
    if (handover < 0)
        return -1;
    AUTO(free_text) char *handover_text = text_format("%d", handover);
    AUTO(free_text) char *listener_text = text_format("%d", connections_listener_fd());
    char resume[] = "resume";
    set_inheritance(0);
    execv(program, (char *[]){program, resume, identity, handover_text, listener_text, NULL});
    error_errno(err, "execute \"%s\"", program);
    set_inheritance(FD_CLOEXEC);
    return -1;
}

int succession_resume(int handover, struct error *err)
{
    AUTO(close_fd) int fd = handover;
    AUTO(buf_clear) struct buf json = {0};
    AUTO(clear_handed_runs) struct handed_runs runs = {0};
    if (file_read_all(fd, SIZE_MAX / 2, &json, err) < 0 ||
        json_decode(type_handed_runs, buf_text(&json), json.len, JSON_INTERNAL, &runs, err) < 0)
        return error_wrap(err, "read the previous keeper's runs");
    vec_each (run, &runs)
        if (run->record.version > RUN_RECORD_VERSION)
            return error_set(err, "the previous keeper was of a later version of muster");
    adopt_all(&runs);
    return 0;
}
