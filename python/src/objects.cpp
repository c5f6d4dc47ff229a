// Makes and reads cv2's KeyPoint and DMatch in bulk. Each is a Python header followed by OpenCV's
// plain struct, which the package checks before it calls these.
#include <cstring>

#include "arrays.hpp"
#include "module.hpp"

namespace annex::python {
namespace {

nb::tuple newTuple(size_t size) {
  PyObject* tuple = PyTuple_New(static_cast<Py_ssize_t>(size));
  if (tuple == nullptr) throw nb::python_error();
  return nb::steal<nb::tuple>(tuple);
}

nb::tuple objectsFrom(const nb::type_object& type, const cv::Mat& rows, int first, int count) {
  nb::tuple objects = newTuple(count);
  for (int i = 0; i < count; ++i) {
    PyObject* object = PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0);
    if (object == nullptr) throw nb::python_error();
    std::memcpy(static_cast<void*>(object + 1), rows.ptr(first + i), rows.cols * rows.elemSize());
    PyTuple_SetItem(objects.ptr(), i, object);
  }
  return objects;
}

nb::tuple listsFrom(const nb::type_object& type, const Array& rows,
                    const std::vector<int>& counts) {
  nb::tuple lists = newTuple(counts.size());
  for (int i = 0, first = 0; i < static_cast<int>(counts.size()); first += counts[i++])
    PyTuple_SetItem(lists.ptr(), i, objectsFrom(type, rows.host, first, counts[i]).release().ptr());
  return lists;
}

Array rowsOfKeypoints(const nb::type_object& type, const nb::tuple& objects) {
  Array rows;
  rows.host.create(static_cast<int>(objects.size()), sizeof(cv::KeyPoint) / sizeof(float), CV_32F);
  for (int i = 0; i < rows.host.rows; ++i) {
    const nb::handle object = objects[i];
    if (!nb::isinstance(object, type))
      throw nb::type_error("keypoints must be a sequence of cv2.KeyPoint");
    std::memcpy(rows.host.ptr(i), static_cast<const void*>(object.ptr() + 1), sizeof(cv::KeyPoint));
  }
  return rows;
}

}  // namespace

void bindObjects(nb::module_& module) {
  module.def("objects_from", [](const nb::type_object& type, const Array& rows) {
    return objectsFrom(type, rows.host, 0, rows.host.rows);
  });
  module.def("lists_from", &listsFrom);
  module.def("rows_of_keypoints", &rowsOfKeypoints);
}

}  // namespace annex::python
