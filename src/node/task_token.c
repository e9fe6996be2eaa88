#include "node/task_token.h"

#include "node/allocation_runner.h"

struct server_call *task_token_ask(const struct task_runner *task, const struct task_token_request *request)
{
    const struct allocation_runner *runner = task->allocation;
    struct token_order order = {runner->state->allocation->id, task_runner_task(task)->name,
                                (char *)request->audience, request->ttl};
    struct server_request call = {
        .path = CLUSTER_TOKEN_PATH,
        .body_type = &type_token_order,
        .body = &order,
        .reply_type = &type_signed_token,
        .done = request->done,
        .context = request->context,
    };
    return server_link_call(runner->node->options.servers, &call);
}
