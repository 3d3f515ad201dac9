// Lists of names, as words between spaces. They are fixed here, not asked of the system, so that a source
// that compiles on one machine compiles on all. They cover C23, C++23, the functions that compilers know
// without a declaration, and the part of POSIX that the runtime calls or that ordinary headers declare.
#include "driver/c_names.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <string.h>

const char c_runtime_functions[] =
    "tile_last_error tile_set_threads tile_get_threads tile_set_executor tile_set_allocator";

// Words may be patterns, as in the shell.
static const char runtime_names[] =
    "TILE_* tile_status tile_job tile_executor tile_allocator* tile_rt_* tile_pool_* tile_scratch_* "
    "tile_slot_* "
    "tile_slots_* tile_cgroup_quota tile_current_executor tile_default_threads tile_error_append "
    "tile_spmm* tile_2of4_* tile_dtype tile_order tile_csr_matrix tile_dense_input tile_dense_output";

static const char keywords[] =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t "
    "class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum explicit export extern false float for friend "
    "goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private "
    "protected public register reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw true try typedef typeid "
    "typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq "
    "__* _[A-Z]*";

// Macros without arguments and types, which would change the meaning of a parameter list.
static const char macros_and_types[] =
    "NULL EOF WEOF BUFSIZ FILE I NAN INFINITY HUGE_VAL* CHAR_BIT NDEBUG EDOM EILSEQ ERANGE EINVAL ENOMEM EIO "
    "EXIT_SUCCESS EXIT_FAILURE SEEK_SET SEEK_CUR SEEK_END CLOCKS_PER_SEC BYTE_ORDER BIG_ENDIAN LITTLE_ENDIAN "
    "[A-Z]*_MAX [A-Z]*_MIN INT*_WIDTH UINT*_WIDTH SIZE_WIDTH PTRDIFF_WIDTH SIG_ATOMIC_WIDTH WCHAR_WIDTH "
    "WINT_WIDTH FLT_* DBL_* LDBL_* FP_* FE_* M_E M_PI M_PI_[24] M_[12]_PI M_2_SQRTPI M_LN2 M_LN10 M_LOG2E "
    "M_LOG10E M_SQRT2 M_SQRT1_2 errno stdin stdout stderr complex imaginary noreturn math_errhandling linux "
    "unix i386 int[0-9]*_t uint[0-9]*_t int_*_t uint_*_t intptr_t uintptr_t intmax_t uintmax_t size_t "
    "ssize_t "
    "ptrdiff_t max_align_t nullptr_t float_t double_t div_t ldiv_t lldiv_t time_t clock_t off_t fpos_t "
    "wint_t "
    "va_list jmp_buf";

// Each also stands for its float and long double forms.
static const char math_functions[] =
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 fabs "
    "fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma llrint llround log log10 log1p log2 logb "
    "lrint lround modf nan nearbyint nextafter nexttoward pow remainder remquo rint round roundeven scalbln "
    "scalbn sin sincos sinh sqrt tan tanh tgamma trunc cabs cacos cacosh carg casin casinh catan catanh ccos "
    "ccosh cexp cimag clog conj cpow cproj creal csin csinh csqrt ctan ctanh drem finite gamma isinf isnan "
    "j0 j1 jn scalb signbit significand y0 y1 yn";

static const char library_functions[] =
    "_* INT*_C UINT*_C assert offsetof unreachable va_arg va_copy va_end va_start setjmp longjmp signal "
    "raise setlocale "
    "localeconv fpclassify isfinite isnormal isgreater isgreaterequal isless islessequal islessgreater "
    "isunordered feclearexcept fegetenv fegetexceptflag fegetround feholdexcept feraiseexcept fesetenv "
    "fesetexceptflag fesetround fetestexcept feupdateenv isalnum isalpha isascii isblank iscntrl isdigit "
    "isgraph islower isprint ispunct isspace isupper isxdigit toascii tolower toupper towlower towupper "
    "abort abs aligned_alloc alloca at_quick_exit atexit atof atoi atol atoll bsearch calloc div exit free "
    "getenv imaxabs imaxdiv labs ldiv llabs lldiv malloc mblen mbstowcs mbtowc posix_memalign qsort "
    "quick_exit rand random realloc srand srandom strtod strtof strtol strtold strtoll strtoul strtoull "
    "system wcstombs wctomb bcmp bcopy bzero ffs ffsl ffsll index rindex memccpy memchr memcmp memcpy "
    "memmove "
    "mempcpy memset stpcpy stpncpy strcasecmp strcat strchr strcmp strcoll strcpy strcspn strdup strerror "
    "strlen strncasecmp strncat strncmp strncpy strndup strnlen strpbrk strrchr strspn strstr strtok strxfrm "
    "clearerr fclose feof ferror fflush fgetc fgetpos fgets fopen fprintf fputc fputs fread freopen fscanf "
    "fseek fsetpos ftell fwrite getc getchar getline gets perror printf putc putchar puts remove rename "
    "rewind scanf setbuf setvbuf snprintf sprintf sscanf tmpfile tmpnam ungetc vfprintf vfscanf vprintf "
    "vscanf vsnprintf vsprintf vsscanf asctime clock ctime difftime gmtime localtime mktime strftime time "
    "timespec_get wcschr wcscmp wcscpy wcslen wmemchr wmemcmp wmemcpy wmemmove wmemset clock_gettime close "
    "execl execle execlp execv execve execvp fork getauxval getpid madvise mmap mprotect munmap nanosleep "
    "open pthread_* read sched_* select sigdelset sigfillset strsep sleep syscall sysconf write";

static bool words_match(const char *words, const char *name) {
  while (*words) {
    char word[32] = {0};
    size_t length = strcspn(words, " ");
    memcpy(word, words, length < sizeof word ? length : sizeof word - 1);
    if (fnmatch(word, name, 0) == 0) return true;
    words += length + (words[length] == ' ');
  }
  return false;
}

static bool is_math_function(const char *name) {
  char stem[32] = {0};
  size_t length = strlen(name);
  if (length == 0 || length > sizeof stem) return false;
  memcpy(stem, name, length - 1);
  return words_match(math_functions, name) ||
         (strchr("fl", name[length - 1]) && words_match(math_functions, stem));
}

bool c_name_is_identifier(const char *name) {
  return fnmatch("[A-Za-z_]*", name, 0) == 0 && fnmatch("*[!A-Za-z0-9_]*", name, 0) != 0;
}

bool c_name_is_reserved_for_parameter(const char *name) {
  return words_match(keywords, name) || words_match(macros_and_types, name) ||
         words_match(runtime_names, name);
}

const char *c_name_function_owner(const char *name) {
  if (words_match(keywords, name) || words_match("main std", name)) return "C or C++";
  if (words_match(c_runtime_functions, name) || words_match(runtime_names, name)) return "the tile runtime";
  if (words_match(macros_and_types, name) || words_match(library_functions, name) || is_math_function(name))
    return "the C library";
  return NULL;
}

bool c_name_is_in_system_library(const char *name) {
  void *library = dlopen("libm.so.6", RTLD_LAZY); // looking in it looks in libc too
  if (!library) return false;
  bool found = dlsym(library, name) != NULL;
  dlclose(library);
  return found;
}
