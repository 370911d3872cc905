#include "platform/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <memory>

#include "base/text.h"
#include "platform/environment.h"

namespace ds_jit::log {
namespace {

spdlog::logger make_logger() {
  // Not for colour: this sink suits a Windows console that is not UTF-8.
  spdlog::logger logger("ds_jit", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
  logger.set_pattern("[ds_jit %l] %v");
  logger.set_level(spdlog::level::warn);

  const std::string name = lowercase(platform::setting("DS_JIT_LOG"));
  const auto level = spdlog::level::from_str(name);  // Reads anything unknown as "off".
  if (level != spdlog::level::off || name == "off") {
    logger.set_level(level);
  } else if (!name.empty()) {
    logger.warn("DS_JIT_LOG=" + name + " is not a level; use debug, info, warning, error or off");
  }
  return logger;
}

spdlog::logger& logger() {
  static auto* const instance = new spdlog::logger(make_logger());  // Threads may log during exit.
  return *instance;
}

}  // namespace

void debug(std::string_view message) { logger().debug(message); }
void info(std::string_view message) { logger().info(message); }
void warn(std::string_view message) { logger().warn(message); }
void error(std::string_view message) { logger().error(message); }

void notice(std::string_view message) {
  if (!logger().should_log(spdlog::level::warn)) return;
  spdlog::logger unfiltered = logger();
  unfiltered.set_level(spdlog::level::info);
  unfiltered.info(message);
}

}  // namespace ds_jit::log
