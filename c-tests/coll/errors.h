/* A call fails with an error of this class, whose text has both phrases. */
#define CHECK_SAYS(call, class, first, second) \
  do { \
    char text_[MPI_MAX_ERROR_STRING]; \
    int code_ = (call), length_; \
    MPI_Error_string(code_, text_, &length_); \
    if (error_class(code_) != (class) || !strstr(text_, first) || !strstr(text_, second)) \
      FAIL("%s says: %s", #call, text_); \
  } while (0)
