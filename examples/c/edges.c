// Finds the edges in a picture that the program owns, through the C API, and prints them.
#include <convkit/c_api.h>
#include <stdio.h>
#include <stdlib.h>

// A BGRA picture with spare bytes after each row. The edges come back in cells of 16 by 8 pixels.
enum { kHeight = 256, kWidth = 512, kPitch = 4 * kWidth + 32 };
enum { kRows = kHeight / 16, kColumns = kWidth / 8 };
static uint8_t picture[kHeight][kPitch];
static uint8_t cells[kRows][kColumns];

static void check(convkit_status status) {
  if (status == CONVKIT_OK) return;
  fprintf(stderr, "%s\n", convkit_last_error());
  exit(EXIT_FAILURE);
}

static void draw_disc(void) {
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) {
      const int down = y - kHeight / 2;
      const int across = x - kWidth / 2;
      picture[y][4 * x + 1] = down * down + across * across < 100 * 100 ? 255 : 0;
    }
  }
}

int main(void) {
  static const float laplacian[9] = {0, -1, 0, -1, 4, -1, 0, -1, 0};
  convkit_context* context;
  convkit_tensor *source, *target, *weight, *gray, *edges, *strongest;
  draw_disc();

  check(convkit_context_create(&(convkit_context_options){.threads = 2}, &context));
  check(convkit_tensor_wrap_const(picture, CONVKIT_UINT8, 3, (int64_t[]){kHeight, kWidth, 4},
                                  (int64_t[]){kPitch, 4, 1}, &source));
  check(
      convkit_tensor_wrap(cells, CONVKIT_UINT8, 3, (int64_t[]){kRows, kColumns, 1}, NULL, &target));
  check(convkit_tensor_wrap_const(laplacian, CONVKIT_FLOAT32, 4, (int64_t[]){3, 3, 1, 1}, NULL,
                                  &weight));

  const convkit_pixel_options to_gray = {.order = CONVKIT_BGRA, .channels = CONVKIT_GRAY};
  const convkit_conv_options same_size = {.padding = CONVKIT_PADDING_SAME};
  check(convkit_from_pixels(context, source, &to_gray, &gray));
  check(convkit_conv(context, gray, weight, &same_size, &edges));
  check(convkit_max_pool(context, edges, &(convkit_pool_options){.window = {16, 8}}, &strongest));
  check(convkit_to_pixels(context, strongest, &(convkit_pixel_options){.out = target}, NULL));

  for (int row = 0; row < kRows; ++row) {
    for (int column = 0; column < kColumns; ++column) putchar(cells[row][column] > 99 ? '#' : '.');
    putchar('\n');
  }

  convkit_tensor* const tensors[] = {source, target, weight, gray, edges, strongest};
  for (size_t i = 0; i < sizeof tensors / sizeof *tensors; ++i) convkit_tensor_destroy(tensors[i]);
  convkit_context_destroy(context);

  // The disc's rim is an edge, and its middle is not.
  const uint8_t* middle = &cells[kRows / 2][kColumns / 2];
  return middle[100 / 8] > 99 && middle[0] == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
