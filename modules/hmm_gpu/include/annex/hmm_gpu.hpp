/// @file
/// Hidden Markov models: training, model choice, scoring, decoding and sampling.
///
/// | Limit | |
/// | --- | --- |
/// | states | 4,096 |
/// | mixtures per state | 1,024 |
/// | features | 4,096 |
/// | symbols | 1,048,576 |
/// | numbers in `symbols` or `covariances` | 2^26 |
/// | fits in select() | 65,536, with 2^28 parameters in all |
/// | frames in one call | 2^30 |
/// | frames in one sequence | on a GPU, what fits the memory budget |
#pragma once

#include <climits>
#include <string>
#include <vector>

#include <annex/core.hpp>

namespace annex {

/// A hidden Markov model with K states.
///
/// `observations` has a row per frame, with the sequences one after another; a std::vector has a
/// frame per element. `lengths` lists the sequences' frames as `int`s, and if it is empty all rows
/// are one sequence. Device arrays must be CV_32F, or CV_32S for symbols; features and counts may
/// also be CV_64F. Host arrays may have any depth. Logarithms are natural. Every call blocks until
/// it is done.
///
/// A feature or a count that is NaN is missing, as is the symbol MissingSymbol. Results are then
/// those for the values that are known.
///
/// The const functions may run on several threads at once.
class ANNEX_API HMM : public cv::Algorithm {
 public:
  /// What a state emits, and so what a row of observations holds.
  enum class Emission {
    Categorical = 0,  ///< one of V symbols, from 0
    Diagonal = 1,     ///< D features, from a mixture of M Gaussians with diagonal covariance
    Full = 2,         ///< the same with full covariance
    Supplied = 3,     ///< the caller's log-likelihood of the frame in each state; -inf is allowed
    Poisson = 4,      ///< D independent counts, whose rates are the `means`
    /// As Full, with one covariance for all states or, if M > 1, for the mixtures of each state.
    Tied = 5,
    Spherical = 6,  ///< as Diagonal, with one variance for all features of a Gaussian
  };

  enum { MissingSymbol = INT_MIN };

  /// The first `start` and `transitions`. For any other topology, set these with zeros in them.
  enum class Topology {
    Ergodic = 0,      ///< all equally likely
    LeftToRight = 1,  ///< start in state 0, then stay or advance by one
  };

  /// How initialize() assigns frames to states.
  enum class Initialization {
    KMeans = 0,    ///< by the clustering, of frames or of windows of them, that fits best
    Segments = 1,  ///< by cutting each sequence into K equal parts
  };

  /// Flags for the parameters that training may change.
  enum Update {
    UpdateStart = 1,
    UpdateTransitions = 2,
    UpdateSymbols = 4,
    UpdateWeights = 8,
    UpdateMeans = 16,
    UpdateCovariances = 32,
    UpdateAll = 63,
  };

  /// CV_64F matrices. Those that the emission does not use, or that are not yet known, are empty.
  /// A tied covariance is repeated in each of its rows, and a spherical variance in each column.
  struct Parameters {
    cv::Mat start;        ///< 1 x K
    cv::Mat transitions;  ///< K x K, from the row to the column
    cv::Mat symbols;      ///< K x V
    cv::Mat weights;      ///< K x M
    cv::Mat means;        ///< K M x D; the mixtures of a state are neighbours
    cv::Mat covariances;  ///< K M x D variances, or K M x D^2 with a matrix in each row
  };

  /// Imaginary observations that training adds to the real ones.
  struct Priors {
    double start = 0;        ///< count added to each start probability that is not 0
    double transitions = 0;  ///< to each transition that is not 0
    double symbols = 0;      ///< to each symbol of each state
    double weights = 0;      ///< to each mixture weight
    double frames = 0;       ///< frames added to each Gaussian, with this mean and variance:
    cv::Mat mean;            ///< D values
    cv::Mat variance;        ///< D values; not needed for counts
  };

  /// The expected counts in some sequences, as continuous CV_64F matrices shaped like Parameters.
  /// Those from equal parameters add up, element by element, to those of all the sequences.
  struct ANNEX_API Statistics {
    double logLikelihood = 0;
    cv::Mat start;
    cv::Mat transitions;
    cv::Mat symbols;
    cv::Mat weights;
    cv::Mat sums;     ///< of x - origin
    cv::Mat squares;  ///< of its squares or outer products
    /// The means at the time, which are not added. Mixing other origins is an error.
    cv::Mat origins;

    /// Default-constructed statistics count as zero. Copies made earlier do not change.
    Statistics& operator+=(const Statistics& other);
  };

  /// What select() goes by.
  enum class Criterion { Likelihood, Aic, Bic };

  /// One of the models that select() has trained.
  struct Fit {
    cv::Ptr<HMM> model;
    int iterations = 0;
    double logLikelihood = 0;  ///< after the last update
    int64_t parameters = 0;    ///< those that training was free to change
    double aic = 0;            ///< 2 parameters - 2 logLikelihood
    double bic = 0;            ///< parameters log(frames) - 2 logLikelihood
  };

  static cv::Ptr<HMM> create(int states, Emission emission = Emission::Diagonal, int mixtures = 1,
                             Topology topology = Topology::Ergodic);
  /// Reads what save() wrote. save() takes a name in .yml, .yaml, .xml or .json, and writes through
  /// a temporary name.
  static cv::Ptr<HMM> load(const std::string& path);

  /// Estimates the emission parameters that are still empty, and the transitions of an ergodic
  /// model unless they were set.
  virtual void initialize(cv::InputArray observations, cv::InputArray lengths = cv::noArray(),
                          Stream& stream = Stream::Null()) = 0;

  /// Runs initialize() and then Baum-Welch. Returns the log-likelihood before each update. Throws
  /// if a sequence is impossible.
  virtual std::vector<double> fit(cv::InputArray observations,
                                  cv::InputArray lengths = cv::noArray(),
                                  Stream& stream = Stream::Null()) = 0;

  /// Trains `restarts` models for each number in `states`, side by side, and returns them with the
  /// best first. They get this model's emission, mixtures, topology and settings; those with its
  /// number of states also start from the parameters that it has. The first of each number is the
  /// model that fit() would give. This model does not change.
  virtual std::vector<Fit> select(cv::InputArray observations, cv::InputArray lengths,
                                  const std::vector<int>& states, int restarts,
                                  Criterion criterion = Criterion::Bic,
                                  Stream& stream = Stream::Null()) const = 0;

  /// The E-step. An impossible sequence adds no counts, and makes the log-likelihood -inf.
  virtual Statistics expect(cv::InputArray observations, cv::InputArray lengths = cv::noArray(),
                            Stream& stream = Stream::Null()) const = 0;
  /// The M-step. A parameter for which nothing was counted keeps its value.
  virtual void maximize(const Statistics& statistics) = 0;

  /// Returns the total log-likelihood. `scores` gets that of each sequence as N x 1 CV_64F; it is
  /// -inf for an impossible one.
  virtual double score(cv::InputArray observations, cv::InputArray lengths = cv::noArray(),
                       cv::OutputArray scores = cv::noArray(),
                       Stream& stream = Stream::Null()) const = 0;

  /// The log-likelihood of each sequence under each model, as N x models CV_64F. The models may
  /// differ in all but what a row of observations holds.
  static void scoreEach(const std::vector<cv::Ptr<HMM>>& models, cv::InputArray observations,
                        cv::InputArray lengths, cv::OutputArray scores,
                        Stream& stream = Stream::Null());

  /// The probability of each state in each frame, as frames x K CV_32F; 0 in an impossible
  /// sequence. Returns the total log-likelihood.
  virtual double posteriors(cv::InputArray observations, cv::InputArray lengths,
                            cv::OutputArray probabilities,
                            Stream& stream = Stream::Null()) const = 0;

  /// As posteriors(), but given only the frames up to each one. The probabilities are 0 from the
  /// first impossible frame on.
  virtual double filter(cv::InputArray observations, cv::InputArray lengths,
                        cv::OutputArray probabilities, Stream& stream = Stream::Null()) const = 0;

  /// Viterbi: the most probable states, as frames x 1 CV_32S. `scores` gets each path's
  /// log-probability, and their sum is returned. A path that scores -inf means nothing.
  virtual double decode(cv::InputArray observations, cv::InputArray lengths, cv::OutputArray states,
                        cv::OutputArray scores = cv::noArray(),
                        Stream& stream = Stream::Null()) const = 0;

  /// Draws sequences of the given lengths, on the host. Features are CV_32F, or CV_64F if a mean is
  /// too many deviations from 0 for that.
  virtual void sample(cv::InputArray lengths, int seed, cv::OutputArray observations,
                      cv::OutputArray states = cv::noArray(),
                      Stream& stream = Stream::Null()) const = 0;

  virtual int getStates() const = 0;
  virtual int getMixtures() const = 0;
  virtual Emission getEmission() const = 0;

  /// Copies the matrices that are not empty, and keeps the others. Each row of probabilities must
  /// add up to 1 within 1e-4. Variances must be from 1e-30 to 1e76, and rates at least 1e-30.
  virtual void setParameters(const Parameters& parameters) = 0;
  /// A copy.
  virtual Parameters getParameters() const = 0;

  /// By default 100 iterations, or until the log-likelihood per frame changes by less than 1e-4.
  /// Training goes on while the changes grow. Epsilon shrinks, by up to 1,000 times, while a state
  /// says less than one nat about its frame or the next state, since that may be a plateau.
  virtual void setTermCriteria(const cv::TermCriteria& criteria) = 0;
  virtual cv::TermCriteria getTermCriteria() const = 0;

  /// Segments for a left-to-right model, else KMeans.
  virtual void setInitialization(Initialization initialization) = 0;
  virtual Initialization getInitialization() const = 0;

  /// V for initialize(). The default, 0, means the highest symbol seen plus 1.
  virtual void setSymbolCount(int count) = 0;
  virtual int getSymbolCount() const = 0;

  /// For initialize(); 0 by default.
  virtual void setSeed(int seed) = 0;
  virtual int getSeed() const = 0;

  /// Update flags; UpdateAll by default.
  virtual void setUpdates(int flags) = 0;
  virtual int getUpdates() const = 0;

  /// None by default.
  virtual void setPriors(const Priors& priors) = 0;
  virtual Priors getPriors() const = 0;

  /// The least variance, in any direction, that training gives, in the units of the features. At
  /// least 1e-30.
  virtual void setVarianceFloor(double floor) = 0;
  /// The same as a share of each feature's squared spread, which is its median distance from its
  /// median in the first training data, or less if it has narrow clusters. This is the default,
  /// with 1e-6.
  virtual void setRelativeVarianceFloor(double share) = 0;
  /// What either of the two has set.
  virtual double getVarianceFloor() const = 0;
  virtual bool isVarianceFloorRelative() const = 0;

  /// Bytes of GPU memory for work space and uploaded observations; the parameters and their counts
  /// are extra. At least 1 MiB; 8 GiB by default. No more than half of a GPU is ever used. It is
  /// not saved.
  virtual void setMemoryBudget(size_t bytes) = 0;
  virtual size_t getMemoryBudget() const = 0;

  /// fit() reports after each iteration, with the log-likelihood as the value. So does select(),
  /// with the highest.
  virtual void setProgressCallback(ProgressCallback callback) = 0;
};

}  // namespace annex
