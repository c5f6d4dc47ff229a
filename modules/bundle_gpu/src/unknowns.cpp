#include "unknowns.hpp"

#include <numeric>

namespace annex::bundle {
namespace {

// The intrinsics of a camera that may change.
Columns freeColumnsOf(CameraModel model, int held) {
  return {(held & BundleOptions::HoldFocalLength) != 0 ? 0 : detail::focalLengthsOf(model),
          (held & BundleOptions::HoldPrincipalPoint) != 0 || model == CameraModel::Bal ? 0 : 2,
          (held & BundleOptions::HoldDistortion) != 0 ? 0 : detail::coefficientsOf(model)};
}

int localSizeFor(const std::vector<Columns>& cameras) {
  for (const int size : {9, 12}) {
    const Columns room = Columns::ofSize(size);
    const auto fits = [&](const Columns& free) {
      return free.focalLengths <= room.focalLengths && free.centres <= room.centres &&
             free.coefficients <= room.coefficients;
    };
    if (std::all_of(cameras.begin(), cameras.end(), fits)) return size;
  }
  return kMostLocalUnknowns;
}

// Fills the columns after the pose's with numbers from `next` on, and returns the next free number.
int numberIntrinsics(const Columns& free, const Columns& room, int next, int* columns) {
  if (free.focalLengths > 0) {
    columns[0] = next;
    next += free.focalLengths;
    columns[room.focalLengths - 1] = next - 1;
  }
  for (int i = 0; i < free.centres; ++i) columns[room.focalLengths + i] = next++;
  for (int i = 0; i < free.coefficients; ++i)
    columns[room.focalLengths + room.centres + i] = next++;
  return next;
}

void listMembers(Unknowns& unknowns) {
  unknowns.memberStarts.assign(unknowns.count + 1, 0);
  for (const int unknown : unknowns.ofLocal) {
    if (unknown >= 0) ++unknowns.memberStarts[unknown + 1];
  }
  std::partial_sum(unknowns.memberStarts.begin(), unknowns.memberStarts.end(),
                   unknowns.memberStarts.begin());
  std::vector<int> next = unknowns.memberStarts;
  unknowns.members.resize(next.back());
  for (size_t local = 0; local < unknowns.ofLocal.size(); ++local) {
    if (const int unknown = unknowns.ofLocal[local]; unknown >= 0)
      unknowns.members[next[unknown]++] = static_cast<int>(local);
  }
}

}  // namespace

Unknowns numberUnknowns(const std::vector<Camera>& cameras, const std::vector<int>& cameraOf,
                        const BundleOptions& options) {
  std::vector<Columns> free(cameras.size(), Columns{});
  std::vector<int> users(cameras.size());
  for (const int camera : cameraOf) {
    free[camera] = freeColumnsOf(cameras[camera].model, flagsOf(options.heldCameras, camera));
    ++users[camera];
  }
  Unknowns unknowns;
  const int size = unknowns.localSize = localSizeFor(free);
  const Columns room = Columns::ofSize(size);
  const auto isShared = [&](int camera) {
    return users[camera] > 1 || (free[camera].focalLengths == 1 && room.focalLengths == 2);
  };
  unknowns.ofLocal.assign(cameraOf.size() * size, -1);
  unknowns.groupStarts = {0};
  int& next = unknowns.count;
  const auto endGroup = [&] {
    if (next > unknowns.groupStarts.back()) unknowns.groupStarts.push_back(next);
  };
  for (size_t image = 0; image < cameraOf.size(); ++image) {
    int* columns = &unknowns.ofLocal[image * size];
    const int held = flagsOf(options.heldImages, image);
    for (int i = 0; i < kPoseUnknowns; ++i) {
      if ((held & (i < 3 ? BundleOptions::HoldRotation : BundleOptions::HoldPosition)) == 0)
        columns[i] = next++;
    }
    if (!isShared(cameraOf[image]))
      next = numberIntrinsics(free[cameraOf[image]], room, next, columns + kPoseUnknowns);
    endGroup();
  }
  unknowns.firstShared = next;
  std::vector<int> firstOf(cameras.size(), -1);
  for (size_t image = 0; image < cameraOf.size(); ++image) {
    const int camera = cameraOf[image];
    if (!isShared(camera)) continue;
    if (firstOf[camera] < 0) firstOf[camera] = next;
    next = std::max(next, numberIntrinsics(free[camera], room, firstOf[camera],
                                           &unknowns.ofLocal[image * size + kPoseUnknowns]));
    endGroup();
  }
  listMembers(unknowns);
  return unknowns;
}

}  // namespace annex::bundle
