/* Passing a request on to another server, and its reply back. Both bodies are held whole. */
#pragma once

#include "net/http_client.h"
#include "net/http_server.h"

struct http_forwarding {
    struct http_client *client;
    nanos timeout;   /* 0 for the client's usual. */
    bool keeps_host; /* Otherwise the Host header names the other server. */
    /* Optional. Runs last, with NULL if the other server gave no reply or the caller hung up. */
    void (*ended)(void *context, const struct http_response *response);
    void *context;
};

/* Takes the request from a handler. The client must outlive it. With no reply, the caller gets a 503. */
void http_forward(struct http_request *request, const struct http_forwarding *forwarding);
