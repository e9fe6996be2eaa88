#include "model/causes.h"

const struct type type_restart_cause = ENUM_TYPE("exit", "out_of_memory", "start_failure", "check",
                                                 "template", "vault", "operator", "reboot", "setup");
const struct type type_write_operation =
    ENUM_TYPE("register", "deregister", "deregister_check", "update_check");
const struct type type_write_reason = ENUM_TYPE("new", "update", "repair", "withdrawal", "result");
