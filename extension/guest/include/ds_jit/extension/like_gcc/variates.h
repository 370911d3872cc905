// The methods by which GCC's library draws from the gamma and the discrete distributions. The
// chapters are those of Devroye's "Non-Uniform Random Variate Generation".
#pragma once

#include <__algorithm/clamp.h>
#include <__algorithm/max.h>
#include <__random/generate_canonical.h>
#include <__random/normal_distribution.h>

#include <cmath>

namespace ds_jit::extension {

template <class Real, class Engine>
struct Variates {
  static constexpr double kQuarterPi = 0.785398163397448310, kRootOfHalfPi = 1.25331413731550025;

  Engine& engine;
  std::normal_distribution<Real>& normal;  // It keeps every second number for the next call.

  Real uniform() {
    return std::generate_canonical<Real, std::numeric_limits<Real>::digits>(engine);
  }
  Real exponential() { return -std::log(1 - uniform()); }

  // Marsaglia and Tsang's.
  Real gamma(Real shape, Real scale) {
    const Real d = (shape < 1 ? shape + 1 : shape) - (Real(1) / 3), c = 1 / std::sqrt(9 * d);
    Real cube = 0;
    for (bool is_taken = false; !is_taken;) {
      const Real x = normal(engine), root = 1 + (c * x);
      if (root <= 0) continue;
      cube = root * root * root;
      const Real u = uniform();
      is_taken = u <= 1 - (0.0331 * x * x * x * x) ||
                 std::log(u) <= (0.5 * x * x) + (d * (1.0 - cube + std::log(cube)));
    }
    if (shape >= 1) return d * cube * scale;
    Real u = 0;
    while (u == 0) u = uniform();
    return std::pow(u, 1 / shape) * d * cube * scale;
  }

  double geometric(double chance, double largest) {
    while (true) {
      const double failures = std::floor(-exponential() / std::log(1 - chance));
      if (failures <= largest) return failures;
    }
  }

  // X.3.3 and X.3.4: an offset from the mode is proposed from two half normals, three single values
  // and an exponential tail.
  double poisson(double mean, double largest) {
    if (mean < 12) {
      const double limit = std::exp(-mean);
      double count = 0, product = 1;
      while ((product *= uniform()) > limit) ++count;
      return count;
    }
    const double mode = std::floor(mean);
    const double tail_start =
        std::round(std::clamp(std::sqrt(2 * mode * std::log(32 * mode / kQuarterPi)), 6.0, mode));
    const double spread = (2 * mode) + tail_start, decay = tail_start / spread;
    const double left = std::sqrt(mode) * kRootOfHalfPi;
    const double halves = left + (std::sqrt(kQuarterPi * spread) * std::exp(1 / spread));
    const double singles = halves + 2 + std::exp(1.0 / 78);
    const double whole = singles + (2 / decay * std::exp(-decay * (1 + (tail_start / 2))));
    while (true) {
      const double part = whole * uniform();
      double bar = -exponential(), offset = 0;
      if (part <= halves) {
        const double x = std::abs(normal(engine));
        const double right = 1 + (x * std::sqrt(spread / 2));
        offset = part <= left ? std::floor((-x * std::sqrt(mode)) - 1) : std::ceil(right);
        bar += part <= left ? -x * x / 2 : right * (2 - right) / spread;
        if (offset < -mode || offset > tail_start) continue;
      } else if (part <= singles) {
        offset = std::min(std::ceil(part - halves), 3.0) - 2;
        if (offset == 1) bar += 1.0 / 78;
      } else {
        const double far = tail_start + (2 * exponential() / decay);
        offset = std::ceil(far);
        bar -= decay * (1 + (far / 2));
      }
      const double count = mode + offset;
      const double weight =
          (offset * std::log(mean)) + std::lgamma(mode + 1) - std::lgamma(count + 1);
      if (bar <= weight && count <= largest) return count;
    }
  }

  // X.4: rejection serves the nearest lower chance whose mean is whole, and waiting adds the rest.
  double binomial(double trials, double chance) {
    if (chance > 0.5) return trials - binomial(trials, 1 - chance);
    if (trials * chance < 8) return binomial_by_waiting(trials, chance);
    const double mean = std::floor(trials * chance), lower = mean / trials;
    const double count = binomial_by_rejection(trials, mean);
    return count + binomial_by_waiting(trials - count, (chance - lower) / (1 - lower));
  }

  double binomial_by_waiting(double trials, double chance) {
    const double limit = -std::log(1 - chance);
    double count = 0, time = 0;
    while (count < trials && (time += exponential() / (trials - count)) <= limit) ++count;
    return count;
  }

  // Each side of the mean has a half normal, and beyond its edge an exponential tail.
  double binomial_by_rejection(double trials, double mean) {
    struct Side {
      double sign, edge, deviation, lift, tail_lift;

      double rate() const { return edge / (2 * deviation * deviation); }
      double body() const { return std::exp(lift) * deviation * kRootOfHalfPi; }
      double tail() const { return std::exp(tail_lift - (edge * rate())) / rate(); }
    };
    const double chance = mean / trials, failures = trials - mean, variance = mean * (1 - chance);
    const auto side_with = [&](double sign, double odds, double room) {
      const double edge =
          std::round(std::max(1.0, std::sqrt(variance * std::log(32 * odds / kQuarterPi))));
      return Side{sign, edge, std::sqrt(variance) * (1 + (edge / (4 * room))),
                  sign > 0 ? 2 * edge / mean : 0, sign > 0 ? edge / failures : 0};
    };
    const Side up = side_with(1, mean / (81 * (1 - chance)), mean);
    const Side down = side_with(-1, failures / chance, failures);
    const auto weight = [&](double count) {
      return (count * std::log(chance / (1 - chance))) - std::lgamma(count + 1) -
             std::lgamma(trials - count + 1);
    };
    const double bodies = up.body() + down.body();
    while (true) {
      const double part = (bodies + up.tail() + down.tail()) * uniform();
      const Side& side = part <= (part <= bodies ? up.body() : bodies + up.tail()) ? up : down;
      double distance = 0, bar = 0;
      if (part <= bodies) {
        const double x = std::abs(normal(engine));
        distance = side.deviation * x;
        if (distance >= side.edge) continue;
        bar = side.lift - (x * x / 2);
      } else {
        distance = side.edge + (exponential() / side.rate());
        bar = side.tail_lift - (distance * side.rate());
      }
      bar -= exponential();
      const double count = mean + std::floor(side.sign * distance);
      if (0 <= count && count <= trials && bar <= weight(count) - weight(mean)) return count;
    }
  }
};

}  // namespace ds_jit::extension
