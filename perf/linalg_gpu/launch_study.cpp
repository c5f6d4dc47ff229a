// Times every launch configuration at three orders. Prints the figures on standard error, and a
// heat map of blocks against threads, at the best tile size, as SVG on standard output.
#include <iostream>
#include <map>

#include <annex/linalg_gpu.hpp>

namespace {

using Trial = annex::CholeskyTuner::Trial;

constexpr int kCellWidth = 46;
constexpr int kCellHeight = 26;
constexpr int kPanelWidth = 300;

void text(int x, int y, const std::string& words, const char* colour = "#222") {
  std::cout << cv::format(R"(<text x="%d" y="%d" fill="%s">%s</text>)", x, y, colour, words.c_str())
            << '\n';
}

std::string describe(const Trial& trial) {
  return cv::format("%d blocks x %d threads, tile %d: %.3f ms", trial.options.blocks,
                    trial.options.threads, trial.options.tile, trial.milliseconds);
}

// The trials have one tile size, and the fastest is first.
void drawPanel(int left, int order, const std::vector<Trial>& trials) {
  std::map<int, int> rows;
  std::map<int, int> columns;
  for (const Trial& trial : trials) rows[trial.options.blocks] = columns[trial.options.threads] = 0;
  int y = 44 - kCellHeight;
  for (auto& [blocks, top] : rows)
    text(left + 32, (top = y += kCellHeight) + 17, std::to_string(blocks));
  int x = left + 54 - kCellWidth;
  for (auto& [threads, start] : columns)
    text((start = x += kCellWidth) + kCellWidth / 2, 38, std::to_string(threads));
  text(left + 169, 18, cv::format("order %d, tile %d", order, trials[0].options.tile));
  for (const Trial& trial : trials) {
    const double shade = std::min(1.0, std::log2(trial.milliseconds / trials[0].milliseconds) / 4);
    const int top = rows[trial.options.blocks];
    const int start = columns[trial.options.threads];
    std::cout << cv::format(
        R"svg(<rect x="%d" y="%d" width="%d" height="%d" fill="rgb(%d,%d,%d)"/>)svg", start, top,
        kCellWidth - 1, kCellHeight - 1, cvRound(235 - 225 * shade), cvRound(244 - 190 * shade),
        cvRound(252 - 130 * shade));
    text(start + kCellWidth / 2, top + 17, cv::format("%.2f", trial.milliseconds),
         shade > 0.5 ? "#fff" : "#222");
  }
}

void study() {
  annex::Stream stream(annex::Backend::CUDA);
  std::cout << R"(<svg xmlns="http://www.w3.org/2000/svg" width="900" height="232" )"
            << R"(font-family="sans-serif" font-size="12" text-anchor="middle">)"
            << R"(<rect width="900" height="232" fill="#fff"/>)" << '\n';
  int left = 0;
  for (const int order : {500, 1000, 2000}) {
    const std::vector<Trial> all = annex::CholeskyTuner::create()->tune(order, CV_32F, 1, stream);
    std::vector<Trial> grid;
    for (const Trial& trial : all) {
      if (trial.options.tile == 0) {
        const bool ours = trial.options.method == annex::CholeskyOptions::Method::Auto;
        std::cerr << order << (ours ? ": default " : ": cuSOLVER ") << trial.milliseconds
                  << " ms\n";
      } else if (grid.empty() || trial.options.tile == grid[0].options.tile) {
        grid.push_back(trial);
      }
    }
    std::cerr << order << ": best " << describe(grid.front()) << "; worst " << describe(grid.back())
              << '\n';
    drawPanel(left, order, grid);
    left += kPanelWidth;
  }
  text(450, 222,
       "Milliseconds in float by blocks (down) and threads per block (across), " +
           stream.deviceInfo().name);
  std::cout << "</svg>\n";
}

}  // namespace

int main() {
  try {
    study();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
