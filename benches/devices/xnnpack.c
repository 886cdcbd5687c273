// XNNPACK's side of `src/bin/counted.rs`: the same steps, on the data of `src/steps.rs`.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xnnpack.h>

#define CHECK(call)                            \
  if ((call) != xnn_status_success) {          \
    fprintf(stderr, "failed: %s\n", #call);    \
    exit(1);                                   \
  }

static const struct xnn_quantization_params A = {3, 0.0237f}, B = {-5, 0.0311f}, OUT = {7, 0.0413f};

// An operator that is set up, and where it writes.
struct call {
  xnn_operator_t op;
  void *out;
  size_t bytes;
};

// Aligned, and with room for XNNPACK to read past the end.
static void *buffer(size_t bytes) { return aligned_alloc(64, (bytes / 64 + 2) * 64); }

static struct call writing(size_t bytes) { return (struct call){NULL, buffer(bytes), bytes}; }

static uint32_t state;

static int32_t next(void) { return (int32_t)(state = state * 1664525 + 1013904223); }

static int8_t *codes(size_t len) {
  int8_t *x = buffer(len);
  for (size_t i = 0; i < len; i++) {
    int32_t code = next() >> 24;
    x[i] = code < -127 ? -127 : code;
  }
  return x;
}

static float *floats(size_t len) {
  float *x = buffer(len * sizeof(float));
  for (size_t i = 0; i < len; i++) x[i] = (next() >> 8) / 2097152.0f;
  return x;
}

static struct call convert(size_t len, enum xnn_datatype from, enum xnn_datatype to) {
  bool from_floats = from == xnn_datatype_fp32, to_floats = to == xnn_datatype_fp32;
  struct call call = writing(to_floats ? len * sizeof(float) : len);
  CHECK(xnn_create_unary_elementwise_nc(xnn_unary_convert, from, to, NULL, from_floats ? NULL : &A,
                                        to_floats ? NULL : &OUT, 0, &call.op));
  CHECK(xnn_reshape_unary_elementwise_nc(call.op, 1, len, len, len, NULL));
  void *x = from_floats ? (void *)floats(len) : (void *)codes(len);
  CHECK(xnn_setup_unary_elementwise_nc(call.op, x, call.out));
  return call;
}

static struct call add(size_t len) {
  struct call call = writing(len);
  int8_t *a = codes(len), *b = codes(len);
  CHECK(xnn_create_binary_elementwise_nd(xnn_binary_add, xnn_datatype_qint8, &A, &B, &OUT, 0, &call.op));
  CHECK(xnn_reshape_binary_elementwise_nd(call.op, 1, &len, 1, &len, NULL));
  CHECK(xnn_setup_binary_elementwise_nd(call.op, a, b, call.out));
  return call;
}

static struct call mean(size_t pixels, size_t channels) {
  struct call call = writing(channels);
  size_t shape[] = {1, pixels, channels}, workspace = 0, alignment;
  int64_t axis = 1;
  CHECK(xnn_create_reduce_nd(xnn_reduce_mean, xnn_datatype_qint8, &A, &OUT, 0, &call.op));
  CHECK(xnn_reshape_reduce_nd(call.op, 1, &axis, 3, shape, &workspace, &alignment, NULL));
  CHECK(xnn_setup_reduce_nd(call.op, buffer(workspace), codes(pixels * channels), call.out));
  return call;
}

static struct call softmax(size_t rows, size_t len) {
  struct call call = writing(rows * len);
  CHECK(xnn_create_softmax_nc_qu8(0.1f, 0, 1.0f / 256, 0, &call.op));
  CHECK(xnn_reshape_softmax_nc_qu8(call.op, len, len, len, rows, NULL));
  CHECK(xnn_setup_softmax_nc_qu8(call.op, (uint8_t *)codes(rows * len), call.out));
  return call;
}

struct layer {
  int8_t *weights;
  int32_t *bias;
  float *scales;
};

static struct layer layer(size_t outputs, size_t inputs) {
  int8_t *weights = codes(outputs * inputs), *bias = codes(outputs);
  struct layer layer = {weights, buffer(outputs * sizeof(int32_t)), buffer(outputs * sizeof(float))};
  for (size_t i = 0; i < outputs; i++) {
    layer.bias[i] = 16 * bias[i];
    layer.scales[i] = (float)(256 + i % 256) / (float)(32768 * (size_t)sqrt(inputs));
  }
  return layer;
}

static struct call matmul(size_t rows, size_t inputs, size_t outputs) {
  struct call call = writing(rows * outputs);
  int8_t *x = codes(rows * inputs);
  struct layer w = layer(outputs, inputs);
  CHECK(xnn_create_fully_connected_nc_qs8_qc8w(inputs, outputs, inputs, outputs, A.zero_point, A.scale,
                                               w.scales, w.weights, w.bias, OUT.zero_point, OUT.scale,
                                               -128, 127, 0, NULL, NULL, &call.op));
  CHECK(xnn_reshape_fully_connected_nc_qs8_qc8w(call.op, rows, NULL));
  CHECK(xnn_setup_fully_connected_nc_qs8_qc8w(call.op, x, call.out));
  return call;
}

static struct call convolve(size_t side, size_t channels, size_t outputs, size_t size, size_t stride,
                            size_t groups) {
  int8_t *x = codes(side * side * channels);
  struct layer w = layer(outputs, size * size * channels / groups);
  size_t pad = size / 2, workspace = 0, alignment, height, width;
  xnn_operator_t op;
  CHECK(xnn_create_convolution2d_nhwc_qs8_qc8w(
      pad, pad, pad, pad, size, size, stride, stride, 1, 1, groups, channels / groups,
      outputs / groups, channels, outputs, A.zero_point, A.scale, w.scales, w.weights, w.bias,
      OUT.zero_point, OUT.scale, -128, 127, 0, NULL, NULL, &op));
  CHECK(xnn_reshape_convolution2d_nhwc_qs8_qc8w(op, 1, side, side, &workspace, &alignment, &height,
                                                &width, NULL));
  struct call call = writing(height * width * outputs);
  call.op = op;
  CHECK(xnn_setup_convolution2d_nhwc_qs8_qc8w(op, buffer(workspace), x, call.out));
  return call;
}

static struct call prepare(const char *step) {
  char name[16] = "";
  size_t n[6] = {0};
  sscanf(step, "%15[^:]:%zu,%zu,%zu,%zu,%zu,%zu", name, n, n + 1, n + 2, n + 3, n + 4, n + 5);
  state = 1;
  if (!strcmp(name, "quantize")) return convert(n[0], xnn_datatype_fp32, xnn_datatype_qint8);
  if (!strcmp(name, "dequantize")) return convert(n[0], xnn_datatype_qint8, xnn_datatype_fp32);
  if (!strcmp(name, "requantize")) return convert(n[0], xnn_datatype_qint8, xnn_datatype_qint8);
  if (!strcmp(name, "add")) return add(n[0]);
  if (!strcmp(name, "mean")) return mean(n[0], n[1]);
  if (!strcmp(name, "softmax")) return softmax(n[0], n[1]);
  if (!strcmp(name, "matmul")) return matmul(n[0], n[1], n[2]);
  // XNNPACK has only the float method.
  if (!strcmp(name, "conv") || !strcmp(name, "conv-fixed"))
    return convolve(n[0], n[1], n[2], n[3], n[4], n[5]);
  fprintf(stderr, "unknown step `%s`\n", step);
  exit(1);
}

int main(int argc, char **argv) {
  CHECK(xnn_initialize(NULL));
  for (int i = 1; i < argc; i++) {
    struct call call = prepare(argv[i]);
    CHECK(xnn_run_operator(call.op, NULL));
    // `count.c` counts from one `getpid` to the next.
    getpid();
    CHECK(xnn_run_operator(call.op, NULL));
    getpid();
    fwrite(call.out, 1, call.bytes, stdout);
  }
  return 0;
}
