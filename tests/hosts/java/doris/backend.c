// The native side of a Doris BE, as far as a plugin meets it: its allocator, and its own threads.
#include <jni.h>
#include <jvmti.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define OFF_HEAP(type, name, ...) \
  JNIEXPORT type Java_org_apache_doris_jni_spi_utils_OffHeap_##name(JNIEnv *env, jclass class, __VA_ARGS__)
#define BACKEND(type, name, ...) JNIEXPORT type Java_Backend_##name(JNIEnv *env, jclass class, ##__VA_ARGS__)

static const jlong MARK = 0x1a4e7a11b10c;
static atomic_long blocks;

// A block is dirty, and lies between its size and a mark before it and a mark after it.
OFF_HEAP(jlong, allocateMemory, jlong bytes) {
  jlong *header = malloc(bytes + 3 * sizeof(jlong));
  header[0] = bytes, header[1] = MARK;
  memset(header + 2, 0xab, bytes);
  memcpy((char *)(header + 2) + bytes, &MARK, sizeof MARK);
  blocks++;
  return (jlong)(header + 2);
}

OFF_HEAP(void, freeMemory, jlong address) {
  if (!address) return;
  jlong *header = (jlong *)address - 2;
  if (header[1] != MARK || memcmp((char *)address + header[0], &MARK, sizeof MARK)) {
    (*env)->FatalError(env, "freed a block that is foreign, free or overrun");
  }
  header[1] = 0;
  blocks--;
  free(header);
}

OFF_HEAP(void, setMemory, jlong address, jbyte value, jlong bytes) { memset((void *)address, value, bytes); }
OFF_HEAP(void, putLong, jobject base, jlong address, jlong value) { *(jlong *)address = value; }
OFF_HEAP(jlong, getLong, jobject base, jlong address) { return *(jlong *)address; }

BACKEND(jlong, blocksInUse) { return blocks; }
BACKEND(jobject, view, jlong address, jlong bytes) { return (*env)->NewDirectByteBuffer(env, (void *)address, bytes); }

BACKEND(jlong, mallocedBytes) {
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

static jint count_reference(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class_tag,
                            jlong referrer_class_tag, jlong size, jlong *tag, jlong *referrer_tag,
                            jint length, void *count) {
  *(jlong *)count += kind == JVMTI_HEAP_REFERENCE_JNI_LOCAL || kind == JVMTI_HEAP_REFERENCE_JNI_GLOBAL;
  return 0;
}

// The local and global JNI references of the whole JVM.
static jlong references(jvmtiEnv *tool) {
  jlong count = 0;
  jvmtiHeapCallbacks callbacks = {.heap_reference_callback = count_reference};
  (*tool)->FollowReferences(tool, 0, NULL, NULL, &callbacks, &count);
  return count;
}

struct Scan {
  JavaVM *vm;
  jobject scanners;
  jint ranges;
  jlong results[4];
};

// The thread never returns to Java, so nothing frees a reference for it.
#define CALL(kind, object, method) (results[0]++, (*env)->Call##kind##Method(env, object, method))
#define CHECK if ((*env)->ExceptionCheck(env)) (*env)->ExceptionDescribe(env), (*env)->FatalError(env, "a call threw")

static void *scan(void *argument) {
  struct Scan *job = argument;
  jlong *results = job->results;
  JNIEnv *env;
  jvmtiEnv *tool;
  (*job->vm)->AttachCurrentThread(job->vm, (void **)&env, NULL);
  (*job->vm)->GetEnv(job->vm, (void **)&tool, JVMTI_VERSION_1_2);
  (*tool)->AddCapabilities(tool, &(jvmtiCapabilities){.can_tag_objects = 1});
  jclass base = (*env)->FindClass(env, "org/apache/doris/jni/spi/JniScanner");
  jclass supplier = (*env)->GetObjectClass(env, job->scanners);
  jmethodID create = (*env)->GetMethodID(env, supplier, "get", "()Ljava/lang/Object;"),
            open = (*env)->GetMethodID(env, base, "open", "()V"),
            next = (*env)->GetMethodID(env, base, "getNextBatchMeta", "()J"),
            release = (*env)->GetMethodID(env, base, "releaseTable", "()V"),
            statistics = (*env)->GetMethodID(env, base, "getStatistics", "()Ljava/util/Map;"),
            close = (*env)->GetMethodID(env, base, "close", "()V");
  for (int range = 0; range < job->ranges; range++) {
    jobject scanner = CALL(Object, job->scanners, create); CHECK;
    CALL(Void, scanner, open); CHECK;
    for (;;) {
      jlong meta = CALL(Long, scanner, next); CHECK;
      if (!meta) break;
      results[1] += *(jlong *)meta;
      CALL(Void, scanner, release); CHECK;
    }
    jobject map = CALL(Object, scanner, statistics); CHECK;
    CALL(Void, scanner, close); CHECK;
    (*env)->DeleteLocalRef(env, map);
    (*env)->DeleteLocalRef(env, scanner);
    if (range == 0) results[2] = references(tool);
  }
  results[3] = references(tool);
  (*job->vm)->DetachCurrentThread(job->vm);
  return NULL;
}

BACKEND(jlongArray, scanOnNativeThread, jobject scanners, jint ranges) {
  struct Scan job = {.scanners = (*env)->NewGlobalRef(env, scanners), .ranges = ranges};
  pthread_t thread;
  (*env)->GetJavaVM(env, &job.vm);
  pthread_create(&thread, NULL, scan, &job);
  pthread_join(thread, NULL);
  (*env)->DeleteGlobalRef(env, job.scanners);
  jlongArray results = (*env)->NewLongArray(env, 4);
  (*env)->SetLongArrayRegion(env, results, 0, 4, job.results);
  return results;
}
