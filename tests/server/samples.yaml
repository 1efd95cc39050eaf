# Valid objects with many of their fields set, from which the tests derive faulty ones.
apiVersion: batch/v1
kind: Job
metadata: {name: a, labels: {app: a}, annotations: {note: a}, finalizers: [a.example/b]}
spec:
  completionMode: NonIndexed
  backoffLimit: 2
  podFailurePolicy:
    rules:
    - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
    - {action: FailJob, onExitCodes: {operator: In, values: [3]}}
  template:
    metadata: {labels: {app: a}, annotations: {note: a}}
    spec:
      restartPolicy: Never
      dnsPolicy: ClusterFirst
      schedulerName: default-scheduler
      terminationGracePeriodSeconds: 30
      hostNetwork: false
      serviceAccountName: a
      automountServiceAccountToken: false
      nodeSelector: {role: a}
      imagePullSecrets: [{name: a}]
      hostAliases: [{ip: 192.0.2.1, hostnames: [a]}]
      securityContext: {runAsUser: 1, sysctls: [{name: kernel.shm_rmid_forced, value: "0"}]}
      tolerations: [{key: a, operator: Exists}]
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: zone, labelSelector: {matchLabels: {app: a}}}
      initContainers: [{name: first, image: registry.example/a, imagePullPolicy: Always}]
      containers:
      - name: main
        image: registry.example/a:1
        imagePullPolicy: IfNotPresent
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        args: [a]
        securityContext: {privileged: false, seccompProfile: {type: RuntimeDefault}}
        env:
        - {name: A, value: a}
        - {name: B, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
        - {name: C, valueFrom: {secretKeyRef: {name: a, key: a}}}
        - {name: D, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
        ports: [{name: http, containerPort: 80, protocol: TCP, hostPort: 0}]
        resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}
        volumeMounts: [{name: etc, mountPath: /etc/a, subPath: a, readOnly: false}]
        lifecycle: {preStop: {sleep: {seconds: 1}}}
        startupProbe: {grpc: {port: 80}}
        livenessProbe:
          httpGet: {path: /, port: http, scheme: HTTP, httpHeaders: [{name: A, value: a}]}
          initialDelaySeconds: 0
          periodSeconds: 10
          timeoutSeconds: 1
          failureThreshold: 3
          successThreshold: 1
      volumes:
      - {name: etc, configMap: {name: a, defaultMode: 420, items: [{key: a, path: a}]}}
      - {name: tmp, emptyDir: {}}
      - {name: big, emptyDir: {sizeLimit: 1Gi}}
      - {name: host, hostPath: {path: /a, type: ""}}
      - {name: all, projected: {sources: [{serviceAccountToken: {path: a, expirationSeconds: 3600}}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  replicas: 1
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}
  selector: {matchLabels: {app: a}, matchExpressions: [{key: app, operator: Exists}]}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: main, image: "registry.example/a:1"}]}
status: {conditions: [{type: Available, status: "True"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a}
spec:
  serviceName: a
  podManagementPolicy: OrderedReady
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      containers: [{name: main, image: "registry.example/a:1", volumeMounts: [{name: d, mountPath: /d}]}]
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: d, labels: {app: a}}
    spec: {accessModes: [ReadWriteOnce], volumeMode: Filesystem, resources: {requests: {storage: 1Gi}}}
    status: {phase: Pending}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: a}
spec:
  schedule: 0 1 * * *
  jobTemplate:
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: a}]}}}
---
apiVersion: v1
kind: Service
metadata: {name: a}
spec:
  type: ClusterIP
  selector: {app: a}
  ports: [{name: a, port: 53, targetPort: dns, protocol: UDP}, {name: b, port: 53}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: a}
spec: {accessModes: [ReadWriteOnce], storageClassName: a, volumeMode: Filesystem, resources: {requests: {storage: 1Gi}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a}, type: Opaque, immutable: true, data: {a: YQ==}, stringData: {b: b}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, immutable: true, data: {a: a}, binaryData: {b: YQ==}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, secrets: [{name: a}], imagePullSecrets: [{name: a}]}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, max: {cpu: 1}}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {pods: 1}}}
---
apiVersion: v1
kind: Endpoints
metadata: {name: a}
subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: a}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}
subjects: [{kind: ServiceAccount, name: a}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: a}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: a}
spec: {minAvailable: 1, selector: {matchLabels: {app: a}}}
status: {currentHealthy: 0, desiredHealthy: 0, disruptionsAllowed: 0, expectedPods: 0}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: a}
spec: {podSelector: {matchLabels: {app: a}}, ingress: [{from: [{ipBlock: {cidr: 192.0.2.0/24}}], ports: [{port: 80}]}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: a}
spec:
  tls: [{hosts: [a.example], secretName: a}]
  rules:
  - host: a.example
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: a}
spec:
  maxReplicas: 2
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]
  behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 15}]}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: a}, value: 0}
---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: a}, spec: {tokenRequests: [{audience: a}], volumeLifecycleModes: [Persistent]}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: a}
provisioner: a.example/a
parameters: {a: a}
reclaimPolicy: Delete
volumeBindingMode: Immediate
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a}
webhooks:
- name: a.a.example
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {name: a, namespace: a}}
  rules: [{apiGroups: [a.example], apiVersions: [v1], operations: [CREATE], resources: [a]}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: crates.a.example}
spec:
  group: a.example
  scope: Namespaced
  names: {kind: Crate, plural: crates}
  conversion: {strategy: None}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  - name: v2
    served: false
    storage: false
    schema: {openAPIV3Schema: {type: object}}
status: {acceptedNames: {kind: "", plural: ""}, conditions: [], storedVersions: []}
---
apiVersion: a.example/v1
kind: Shelf
metadata: {name: a}
spec:
  size: 1
  colour: red
  tags: [a]
  slots: [{name: a, side: left, note: a}]
  notes: {a: a}
status: {phase: Full}
