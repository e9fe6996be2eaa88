/* Sends a file or a log as the reply to a request, as fast as the client takes it. */
#pragma once

#include "net/http_server.h"
#include "node/file_cursor.h"

struct stream_style {
    bool framed; /* As Nomad's JSON frames, with an empty one each second. Otherwise the bare bytes. */
    bool follow; /* At the end, wait for more. */
};

/* Takes the range's strings. */
void client_stream_file(struct http_request *request, struct file_range range, struct stream_style style);
