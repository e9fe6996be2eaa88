#include "net/http_forward.h"

struct passage {
    struct http_forwarding forwarding;
    struct http_request *request;
    struct http_call *call;
};

static void end(struct passage *passage, const struct http_response *response)
{
    if (passage->forwarding.ended)
        passage->forwarding.ended(passage->forwarding.context, response);
    free(passage);
}

static void on_cancelled(void *context)
{
    struct passage *passage = context;
    http_call_cancel(passage->call);
    end(passage, NULL);
}

static void on_reply(struct http_response *response, const struct net_failure *failure, void *context)
{
    struct passage *passage = context;
    if (failure) {
        http_reply_text(passage->request, 503, "%s", failure->error.message);
        end(passage, NULL);
        return;
    }
    vec_each (header, &response->headers)
        if (http_header_is_end_to_end(header->name) && !text_equal_nocase(header->name, "Content-Type"))
            http_set_header(passage->request, header->name, header->value);
    http_reply(passage->request, response->status, http_headers_get(&response->headers, "Content-Type"),
               response->body.data, response->body.len);
    end(passage, response);
}

void http_forward(struct http_request *request, const struct http_forwarding *forwarding)
{
    AUTO(http_pairs_clear) struct http_pairs headers = {0};
    vec_each (header, &request->headers)
        if (text_equal_nocase(header->name, "Host") ? forwarding->keeps_host
                                                    : http_header_is_end_to_end(header->name))
            http_pairs_add(&headers, header->name, header->value);

    struct passage *passage = NEW(struct passage);
    *passage = (struct passage){*forwarding, request};
    struct http_call_options options = {.method = request->method_name,
                                        .target = request->target,
                                        .headers = &headers,
                                        .body = request->body.data,
                                        .body_len = request->body.len,
                                        .timeout = forwarding->timeout,
                                        .long_lived = http_query(request, "index") != NULL};
    passage->call = http_call_start(forwarding->client, &options, on_reply, passage);
    http_hold(request, on_cancelled, passage);
}
