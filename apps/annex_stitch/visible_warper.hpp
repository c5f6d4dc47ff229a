// cv::Stitcher uses the caller's masks only to find features. When it composes, it warps a full
// mask for each image in turn, and this warper puts the image's own mask in that one's place.
#pragma once

#include <opencv2/imgproc.hpp>
#include <opencv2/stitching.hpp>

namespace annex::apps {

class VisibleWarperCreator final : public cv::WarperCreator {
 public:
  // `masks` are those of the stitcher's component, in its order. The images must have three
  // channels.
  VisibleWarperCreator(cv::Ptr<cv::WarperCreator> plain, std::vector<cv::Mat> masks)
      : plain_(std::move(plain)), masks_(std::move(masks)) {}

  cv::Ptr<cv::detail::RotationWarper> create(float scale) const override {
    return cv::makePtr<Warper>(plain_->create(scale), *this);
  }

 private:
  struct Warper final : cv::detail::RotationWarper {
    using In = cv::InputArray;
    using Out = cv::OutputArray;

    Warper(cv::Ptr<RotationWarper> warper, const VisibleWarperCreator& creator)
        : plain(std::move(warper)), owner(creator) {}

    cv::Point warp(In src, In k, In r, int interpolation, int border, Out dst) override {
      if (src.channels() > 1) return plain->warp(src, k, r, interpolation, border, dst);
      cv::Mat mask;
      cv::resize(owner.masks_[owner.next_++ % owner.masks_.size()], mask, src.size(), 0, 0,
                 cv::INTER_AREA);
      return plain->warp(mask == 255, k, r, interpolation, border, dst);
    }
    cv::Point2f warpPoint(const cv::Point2f& point, In k, In r) override {
      return plain->warpPoint(point, k, r);
    }
    cv::Point2f warpPointBackward(const cv::Point2f& point, In k, In r) override {
      return plain->warpPointBackward(point, k, r);
    }
    cv::Rect buildMaps(cv::Size size, In k, In r, Out xs, Out ys) override {
      return plain->buildMaps(size, k, r, xs, ys);
    }
    void warpBackward(In src, In k, In r, int interpolation, int border, cv::Size size,
                      Out dst) override {
      plain->warpBackward(src, k, r, interpolation, border, size, dst);
    }
    cv::Rect warpRoi(cv::Size size, In k, In r) override { return plain->warpRoi(size, k, r); }

    cv::Ptr<RotationWarper> plain;
    const VisibleWarperCreator& owner;
  };

  cv::Ptr<cv::WarperCreator> plain_;
  std::vector<cv::Mat> masks_;
  mutable size_t next_ = 0;
};

}  // namespace annex::apps
