// Sends what C++ writes to a stream to one of Python's, for a scope.
#pragma once

#include <pybind11/pybind11.h>

#include <iostream>

namespace pybind11 {
namespace detail {

class python_streambuf : public std::streambuf {
 public:
  explicit python_streambuf(object file)
      : file_(std::move(file)),
        decoder_(module_::import("codecs").attr("getincrementaldecoder")("utf-8")("replace")) {
    setp(buffer_, buffer_ + sizeof(buffer_) - 1);
  }

  int sync() override {
    if (pptr() == pbase()) return 0;
    const gil_scoped_acquire gil;
    const bytes written(pbase(), pptr() - pbase());
    setp(pbase(), epptr());
    file_.attr("write")(decoder_.attr("decode")(written));
    file_.attr("flush")();
    return 0;
  }

 private:
  int overflow(int letter) override {
    if (letter != EOF) {
      *pptr() = static_cast<char>(letter);
      pbump(1);
    }
    sync();
    return traits_type::not_eof(letter);
  }

  object file_;
  object decoder_;  // It keeps a character that the buffer's end has cut.
  char buffer_[1024];
};

}  // namespace detail

class scoped_ostream_redirect {
 public:
  explicit scoped_ostream_redirect(std::ostream& stream = std::cout,
                                   object file = module_::import("sys").attr("stdout"))
      : stream_(stream), buffer_(std::move(file)), before_(stream.rdbuf(&buffer_)) {}
  scoped_ostream_redirect(const scoped_ostream_redirect&) = delete;
  scoped_ostream_redirect& operator=(const scoped_ostream_redirect&) = delete;
  ~scoped_ostream_redirect() {
    stream_.flush();
    stream_.rdbuf(before_);
  }

 private:
  std::ostream& stream_;
  detail::python_streambuf buffer_;
  std::streambuf* before_;
};

class scoped_estream_redirect : public scoped_ostream_redirect {
 public:
  explicit scoped_estream_redirect(std::ostream& stream = std::cerr,
                                   object file = module_::import("sys").attr("stderr"))
      : scoped_ostream_redirect(stream, std::move(file)) {}
};

}  // namespace pybind11
