// torch declares these only for a source that is meant for release 2.13 or later.
#pragma once

extern "C" {
const char* torch_exception_get_what();
const char* torch_exception_get_what_without_backtrace();
}
