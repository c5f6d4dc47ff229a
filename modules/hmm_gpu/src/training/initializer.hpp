// The first parameters. They are found on the host, so that they do not depend on the back end; a
// GPU only runs the trial among them.
//
// States may differ from frame to frame, as levels do, or only over many frames, as a variance or a
// genome's GC content does. Baum-Welch takes hundreds of iterations to get from a start of one kind
// to an optimum of the other, if it ever does. So there are starts of each kind, and a few
// iterations on a sample choose among them.
#pragma once

#include "training/estimates.hpp"

namespace annex::hmm {

// For models that differ only in their states. Several threads may use one.
class Initializer {
 public:
  // `largest` has the most states of those models. Throws if an observation is not allowed.
  Initializer(const Model& largest, const Training& training, const Corpus& corpus);

  // `model` with the parameters that it lacks. Restart 0 is the best start; the others are starts
  // of each kind in turn, with other seeds. The trial may run on `stream`.
  Model operator()(Model model, int restart, Stream& stream) const;

 private:
  enum class Way { Frames, Windows, Successors, Random };
  struct Start {
    Way way;
    int width = 0;  // of the windows
  };

  void countSymbols(const Model& largest);
  std::vector<Start> startsFor(const Model& model) const;
  Model fromSegments(Model model, int restart) const;
  Model from(Model model, Start start, const Clustering& cluster) const;
  Model best(const Model& model, Stream& stream) const;
  Model completed(const Model& model, int restart, Stream& stream) const;

  Training training_;  // as the private functions' models, in the terms of the centred frames
  const Corpus& corpus_;
  cv::Mat frequencies_;  // of the symbols
  cv::Mat scattered_;
  cv::Mat spreads_;
  Standardizer standardize_{cv::Mat()};
  Stretches stretches_;
  cv::Mat_<float> standardized_;  // their rows
};

inline int seedOfRestart(int seed, int restart) {
  return static_cast<int>(static_cast<unsigned>(seed) + restart);
}

// `model` with all that training needs.
Model initialized(Model model, const Training& training, const Corpus& corpus, Stream& stream);

}  // namespace annex::hmm
