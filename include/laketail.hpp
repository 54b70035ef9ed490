// laketail for C++17: laketail.h with ownership and exceptions. The rules in that header hold here too.
#ifndef LAKETAIL_HPP
#define LAKETAIL_HPP

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "laketail.h"

namespace laketail {

using Properties = std::map<std::string, std::string>;

// Called from any thread, also from several at once. What it throws is dropped.
using Logger = std::function<void(LaketailLogLevel, std::string_view)>;

class Error : public std::runtime_error {
 public:
  Error(LaketailCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  LaketailCode code() const noexcept { return code_; }

 private:
  LaketailCode code_;
};

// Owns an ArrowSchema, ArrowArray or ArrowArrayStream. An importer may move it out through get().
template <typename Struct>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : raw_(std::exchange(other.raw_, {})) {}
  Owned& operator=(Owned other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Owned() {
    if (raw_.release) raw_.release(&raw_);
  }

  explicit operator bool() const noexcept { return raw_.release != nullptr; }
  Struct* get() noexcept { return &raw_; }
  const Struct* operator->() const noexcept { return &raw_; }

 private:
  Struct raw_{};
};

using Schema = Owned<ArrowSchema>;
using Batch = Owned<ArrowArray>;
using Stream = Owned<ArrowArrayStream>;

namespace detail {

template <typename T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

inline void check(LaketailError* raw) {
  Handle<LaketailError> error(raw, laketail_error_free);
  if (error) throw Error(laketail_error_code(raw), laketail_error_message(raw));
}

// C would read only up to the NUL, and so read something else than was asked for.
inline const char* c_str(const std::string& text) {
  if (text.find('\0') != std::string::npos) throw Error(LAKETAIL_CODE_INVALID_INPUT, "a string holds a NUL byte");
  return text.c_str();
}

inline std::vector<LaketailPair> pairs(const Properties& properties) {
  std::vector<LaketailPair> pairs;
  for (const auto& [key, value] : properties) pairs.push_back({c_str(key), c_str(value)});
  return pairs;
}

}  // namespace detail

struct Plan {
  Schema schema;
  std::vector<Properties> ranges;
  // The caller cuts the result to it.
  std::optional<uint64_t> limit;
  // Whether the result is one row with the number of rows in the ranges.
  bool is_count = false;
};

// Copies refer to the same host.
class Host {
 public:
  explicit Host(const Properties& settings = {}, Logger logger = {}) : shared_(std::make_shared<Shared>()) {
    if (laketail_abi_version() != LAKETAIL_ABI_VERSION) {
      throw Error(LAKETAIL_CODE_UNSUPPORTED, "liblaketail.so has another ABI version than laketail.h");
    }
    shared_->logger = std::move(logger);
    auto pairs = detail::pairs(settings);
    LaketailHost* raw = nullptr;
    detail::check(laketail_host_new(pairs.data(), pairs.size(), shared_->logger ? log : nullptr, shared_.get(), &raw));
    shared_->handle.reset(raw);
  }

  Plan plan(const std::string& uri, const std::string& sql, const Properties& options = {}) const {
    auto handle = new_plan(uri, sql, options);
    const LaketailPlan* raw = handle.get();

    Plan plan;
    LaketailPlanInfo info{};
    detail::check(laketail_plan_info(raw, &info, plan.schema.get()));
    if (info.limit != UINT64_MAX) plan.limit = info.limit;
    plan.is_count = info.is_count;
    plan.ranges.resize(info.range_count);
    for (size_t index = 0; index < info.range_count; ++index) {
      const LaketailPair* range = nullptr;
      size_t count = 0;
      detail::check(laketail_plan_range(raw, index, &range, &count));
      for (size_t pair = 0; pair < count; ++pair) plan.ranges[index].emplace(range[pair].key, range[pair].value);
    }
    return plan;
  }

  // Plans `sql` and reads it as one result. See laketail_plan_execute.
  Stream query(const std::string& uri, const std::string& sql, const Properties& options = {},
               size_t threads = 1) const {
    auto query = std::make_unique<Query>(Query{shared_, {}});
    detail::check(laketail_plan_execute(get(), new_plan(uri, sql, options).get(), threads, query->rows.get()));
    Stream stream;
    *stream.get() = {Query::get_schema, Query::get_next, Query::get_last_error, Query::release, query.release()};
    return stream;
  }

  const LaketailHost* get() const noexcept { return shared_->handle.get(); }

 private:
  detail::Handle<LaketailPlan> new_plan(const std::string& uri, const std::string& sql,
                                        const Properties& options) const {
    auto pairs = detail::pairs(options);
    LaketailPlan* raw = nullptr;
    detail::check(laketail_plan_new(get(), detail::c_str(uri), detail::c_str(sql), pairs.data(), pairs.size(), &raw));
    return {raw, laketail_plan_free};
  }

  // The handle is declared last, so it is freed before the logger that it calls.
  struct Shared {
    Logger logger;
    detail::Handle<LaketailHost> handle{nullptr, laketail_host_free};
  };

  // Keeps the logger alive for as long as the rows may call it, wherever an importer moves their stream.
  struct Query {
    std::shared_ptr<Shared> host;
    Stream rows;

    static ArrowArrayStream* inner(ArrowArrayStream* outer) {
      return static_cast<Query*>(outer->private_data)->rows.get();
    }
    static int get_schema(ArrowArrayStream* outer, ArrowSchema* out) {
      return inner(outer)->get_schema(inner(outer), out);
    }
    static int get_next(ArrowArrayStream* outer, ArrowArray* out) { return inner(outer)->get_next(inner(outer), out); }
    static const char* get_last_error(ArrowArrayStream* outer) { return inner(outer)->get_last_error(inner(outer)); }
    static void release(ArrowArrayStream* outer) {
      delete static_cast<Query*>(outer->private_data);
      outer->release = nullptr;
    }
  };

  static void log(void* shared, LaketailLogLevel level, const char* line) noexcept {
    try {
      static_cast<Shared*>(shared)->logger(level, line);
    } catch (...) {
    }
  }

  std::shared_ptr<Shared> shared_;
};

class Scanner {
 public:
  explicit Scanner(const Host& host, const Properties& scan_properties = {}) {
    auto pairs = detail::pairs(scan_properties);
    LaketailScanner* raw = nullptr;
    detail::check(laketail_scanner_new(host.get(), pairs.data(), pairs.size(), &raw));
    handle_ = Handle(raw, Free{host});
  }

  Schema open(const Properties& range) {
    auto pairs = detail::pairs(range);
    Schema schema;
    detail::check(laketail_scanner_open(handle_.get(), pairs.data(), pairs.size(), schema.get()));
    return schema;
  }

  // The batch is false at the end of the range.
  Batch next() {
    Batch batch;
    detail::check(laketail_scanner_next(handle_.get(), batch.get()));
    return batch;
  }

  void request_schema(const ArrowSchema* schema) {
    detail::check(laketail_scanner_request_schema(handle_.get(), schema));
  }
  // See laketail_scanner_observe_memory. `context` must outlive the scanner.
  void observe_memory(LaketailMemoryFn observer, void* context) {
    detail::check(laketail_scanner_observe_memory(handle_.get(), observer, context));
  }
  void set_batch_rows(size_t rows) { detail::check(laketail_scanner_set_batch_rows(handle_.get(), rows)); }
  void close_range() { detail::check(laketail_scanner_close_range(handle_.get())); }

  // These two may be called by any thread at any time.
  void cancel() const { detail::check(laketail_scanner_cancel(handle_.get())); }
  std::map<std::string, uint64_t> counters() const {
    size_t count = 0;
    detail::check(laketail_scanner_counters(handle_.get(), nullptr, 0, &count));
    std::vector<LaketailCounter> raw(count);
    detail::check(laketail_scanner_counters(handle_.get(), raw.data(), raw.size(), &count));
    std::map<std::string, uint64_t> counters;
    for (const auto& counter : raw) counters.emplace(counter.name, counter.value);
    return counters;
  }

 private:
  // Keeps the host's logger alive for as long as the scanner may call it.
  struct Free {
    std::optional<Host> host;
    void operator()(LaketailScanner* scanner) const noexcept { laketail_scanner_free(scanner); }
  };
  using Handle = std::unique_ptr<LaketailScanner, Free>;

  Handle handle_{nullptr, Free{}};
};

}  // namespace laketail

#endif  // LAKETAIL_HPP
