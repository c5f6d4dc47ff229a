#include "readers/readers.hpp"

#include <unistd.h>

#include <sys/mman.h>

#include <annex/imageio/decoding.hpp>
#include <annex/imageio/tags.hpp>
#include <annex/linalg_gpu.hpp>
#include <annex/optim_gpu.hpp>
#include <annex/search_gpu.hpp>

#include "annex_bundle/bal.hpp"
#include "annex_cholesky/matrix_market.hpp"
#include "annex_hmm/model_file.hpp"
#include "common/point_csv.hpp"
#include "pairs/pair_file.hpp"
#include "support/folders.hpp"

namespace annex::test {
namespace {

// Valid until the next call.
std::string fileWith(std::string_view content) {
  static const int kFile = memfd_create("input", 0);
  if (ftruncate(kFile, 0) != 0 || pwrite(kFile, content.data(), content.size(), 0) < 0)
    std::abort();
  return "/proc/self/fd/" + std::to_string(kFile);
}

void useModel(const std::string& path) {
  const cv::Ptr<HMM> model = apps::ModelFile::load(path).model;
  cv::Mat frames;
  model->sample(std::vector{3}, 1, frames);
  model->maximize(model->expect(frames));
}

void useSession(const std::string& path) {
  const cv::Ptr<OptimizerSession> session = OptimizerSession::load(path);
  cv::Mat points;
  for (int step = 0; step < 3 && session->ask(points); ++step) session->tell(points.col(0));
}

void usePairs(const std::string& path) {
  collection::Warnings warnings;
  std::vector<collection::Photo> photos;
  for (const char* name : {"a.jpg", "b.jpg", "c d.jpg"}) photos.emplace_back().name = name;
  collection::readPairFile(path, photos, warnings);
}

void useProblem(const std::string& path) {
  apps::BalProblem bal = apps::BalProblem::read(path);
  BundleAdjuster().adjust(bal.cameras, cv::noArray(), bal.poses, bal.points, bal.observations,
                          bal.pixels);
}

// The model's other two files are whole.
void useColmapModel(const std::filesystem::path& name, const std::string& path) {
  const TemporaryFolder folder;
  for (const std::string stem : {"cameras", "images", "points3D"}) {
    const std::string file = stem + name.extension().string();
    std::filesystem::create_symlink(
        file == name ? path : (projectFolder() / "test/readers/files" / file).string(),
        folder / file);
  }
  ColmapModel model = ColmapModel::read(folder / "");
  BundleAdjuster().adjust(model);
}

void usePhotograph(std::string_view content) {
  imageio::tagsOf(content);
  imageio::decode(content, imageio::Colours::Bgr, imageio::Frame::Shown);
}

void read(std::string_view reader, std::string_view content) {
  const std::string path = fileWith(content);
  if (reader == "points.csv") apps::readPointCsv(path);
  if (reader == "sequences.csv" || reader == "series.csv" || reader == "letters.fa")
    apps::readSequences(path);
  if (reader == "matrix.mtx") apps::readSymmetricMatrix(path);
  if (reader == "patterns.txt" || reader == "rules.yar" || reader == "scalpel.conf") {
    SignatureSearcher::create(
        SignatureSearcher::parseList(content, Signature::IgnoreCase | Signature::Utf16).signatures)
        ->searchMemory(content.data(), content.size());
  }
  if (reader == "model.yml") useModel(path);
  if (reader == "tuning.json") CholeskyTuner::load(path)->best(1000, CV_32F);
  if (reader == "searcher.xml")
    SignatureSearcher::load(path)->searchMemory(content.data(), content.size());
  if (reader == "optimizer.yml") detail::loadAlgorithm(*HarmonySearch::create(), path);
  if (reader == "session.yml") useSession(path);
  if (reader == "pairs.txt") usePairs(path);
  if (reader == "problem.bal") useProblem(path);
  const std::filesystem::path stem = std::filesystem::path(reader).stem();
  if (stem == "cameras" || stem == "images" || stem == "points3D") useColmapModel(reader, path);
  if (stem == "photo") usePhotograph(content);
}

}  // namespace

bool reads(std::string_view reader, std::string_view content) {
  try {
    read(reader, content);
    return true;
  } catch (const cv::Exception&) {
    return false;
  } catch (const std::runtime_error&) {
    return false;
  }
}

}  // namespace annex::test

// For libFuzzer. ANNEX_READER names the reader.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const kReader = std::getenv("ANNEX_READER");
  if (kReader == nullptr) std::abort();
  annex::test::reads(kReader, {reinterpret_cast<const char*>(data), size});
  return 0;
}
