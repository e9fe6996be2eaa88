#include "model/job_stand_in.h"

static void add_group(struct job *job, const struct allocation *allocation)
{
    struct task_group *group = vec_add(&job->groups);
    fields_mark_unset(&type_task_group, group);
    group->name = text_dup(allocation->task_group);
    vec_each (given, &allocation->resources.tasks) {
        struct task *task = vec_add(&group->tasks);
        fields_mark_unset(&type_task, task);
        task->name = text_dup(given->key);
    }
}

struct job *job_stand_in(const char *namespace, const char *id, uint64_t job_index, const struct job *earlier,
                         const struct allocation *allocation)
{
    struct job *job = record_new(&type_job);
    job->record.create_index = job->record.modify_index = job->job_modify_index = job_index;
    job->namespace = text_dup(namespace);
    job->id = text_dup(id);
    job->is_stand_in = true;
    job->status_description = text_dup(JOB_IS_DAMAGED);
    job->type = earlier ? earlier->type : JOB_SERVICE;
    job->version = earlier ? earlier->version + 1 : 0;
    if (allocation)
        add_group(job, allocation);
    job_canonicalize(job);
    return job;
}
