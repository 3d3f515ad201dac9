// A layer that owns its packed weights, and throws where the kernel returns an error.
//
//   tilec linear.tile -o linear.o --header linear.h
//   c++ -std=c++17 -I. hosts/layer.cpp linear.o -ltile -lpthread
#include "linear.h"

#include <cmath>
#include <cstddef>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace {

void check(tile_status status) {
  if (status != TILE_OK) throw std::runtime_error(tile_last_error());
}

class Linear {
public:
  // `weights` has a row for each element of `bias`, and is not needed afterwards.
  Linear(int64_t inputs, const std::vector<float> &weights, const std::vector<float> &bias)
      : inputs_(inputs), outputs_(static_cast<int64_t>(bias.size())), bias_(bias) {
    if (inputs < 1 || weights.size() != bias.size() * inputs)
      throw std::invalid_argument("wrong shape of weights");
    block_.resize(linear_gelu_packed_bytes(outputs_, inputs_));
    check(linear_gelu_pack(outputs_, inputs_, weights.data(), block_.data()));
  }

  // Any number of threads may call this at once.
  std::vector<float> operator()(const std::vector<float> &x) const {
    if (x.size() % inputs_) throw std::invalid_argument("the input is not whole rows");
    const int64_t rows = static_cast<int64_t>(x.size()) / inputs_;
    std::vector<float> y(rows * outputs_);
    check(linear_gelu(rows, outputs_, inputs_, x.data(), block_.data(), bias_.data(), y.data()));
    return y;
  }

private:
  int64_t inputs_, outputs_;
  std::vector<float> bias_;
  std::vector<std::byte> block_;
};

std::vector<float> wave(size_t count) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; i++) values[i] = std::sin(static_cast<float>(i * i % 1009)) / 4;
  return values;
}

} // namespace

int main() try {
  constexpr int M = 37, N = 200, K = 300;
  const std::vector<float> x = wave(M * K), weights = wave(N * K), bias = wave(N);
  const Linear layer(K, weights, bias);
  const std::vector<float> y = layer(x);

  int wrong = 0;
  for (int i = 0; i < M; i++) {
    for (int j = 0; j < N; j++) {
      double sum = bias[j];
      for (int k = 0; k < K; k++) sum += static_cast<double>(x[i * K + k]) * weights[j * K + k];
      wrong += !(std::abs(y[i * N + j] - sum * std::erfc(-sum / std::sqrt(2)) / 2) < 1e-4);
    }
  }
  std::cout << wrong << " of " << y.size() << " outputs are wrong\n";
  return wrong != 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
