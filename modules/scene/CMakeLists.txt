annex_add_module(scene SOURCES src/camera.cpp src/colmap_database.cpp src/colmap_model.cpp src/colmap_writer.cpp src/sqlite.cpp)
target_include_directories(annex_scene PRIVATE internal)
target_include_directories(annex_scene SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS})
target_link_libraries(annex_scene PUBLIC annex::core PRIVATE ${SQLite3_LIBRARIES})
